"""Figures with their 95% intervals. Each is `{"value", "low", "high", "count"}`, or None."""

from typing import Any, TypeAlias

import numpy as np
from scipy.stats import binomtest, bootstrap, mannwhitneyu
from sklearn.metrics import average_precision_score, f1_score

Figure: TypeAlias = dict[str, Any] | None

_RESAMPLES = 200
_BINS = 10


def figure(value: float, count: int, low: float | None = None, high: float | None = None) -> Figure:
    numbers = {"value": value, "low": low, "high": high}
    return {k: None if v is None else round(float(v), 4) for k, v in numbers.items()} | {
        "count": count
    }


def auc(real: Any, fake: Any) -> Figure:
    """The area under the ROC curve of two sets of scores, with a bootstrap interval."""
    samples = np.asarray(fake, float), np.asarray(real, float)
    if min(map(len, samples)) < 2:
        return None

    def area(fakes: np.ndarray, reals: np.ndarray, axis: int = -1) -> Any:
        wins = mannwhitneyu(fakes, reals, axis=axis, method="asymptotic").statistic
        return wins / (fakes.shape[axis] * reals.shape[axis])

    interval = bootstrap(samples, area, n_resamples=_RESAMPLES, method="percentile", rng=0)
    return figure(area(*samples), sum(map(len, samples)), *interval.confidence_interval)


def rate(hits: Any) -> Figure:
    """The share of true values, with a Wilson interval, which stays honest at 0 and 1."""
    if not len(hits):
        return None
    interval = binomtest(int(np.sum(hits)), len(hits)).proportion_ci(method="wilson")
    return figure(np.mean(hits), len(hits), *interval)


def f1(is_fake: Any, probabilities: Any) -> Figure:
    """F1 of the fake class at a probability of one half, as the ensemble paper measures it."""
    if not np.any(is_fake):
        return None
    return figure(f1_score(is_fake, np.asarray(probabilities) > 0.5), len(is_fake))


def calibration_error(is_fake: Any, probabilities: Any) -> Figure:
    """Expected calibration error over ten equal bins."""
    if not len(is_fake):
        return None
    bins = np.minimum(np.asarray(probabilities) * _BINS, _BINS - 1).astype(int)
    gaps = np.bincount(bins, weights=np.asarray(probabilities) - np.asarray(is_fake))
    return figure(np.abs(gaps).sum() / len(bins), len(bins))


def average_precision(hits: Any, confidences: Any, labelled: int) -> Figure:
    """Average precision of detections, of which `hits` matched one of `labelled` boxes."""
    if not labelled:
        return None
    among_found = average_precision_score(hits, confidences) if np.any(hits) else 0.0
    return figure(among_found * np.sum(hits) / labelled, labelled)
