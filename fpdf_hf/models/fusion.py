"""Joining the votes of a face's parts into one calibrated score per method."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .configuration_fpdf import CLASSES
from .evidence import FaceEvidence
from .geometry import PART_NAMES, kind_of
from .report import METHODS

# No single part may outvote the rest without bound.
_LOGIT_LIMIT = 12.0


@dataclass(frozen=True)
class Calibration:
    """Numbers fitted on `val`.

    Attributes:
        reliability: each kind of part's log weight in the fused average.
        size_slope: the log weight gained per unit of log size.
        confidence_slope: the log weight gained per unit of detection confidence.
        blend: the factors of the organ and part scores in the fused score.
        scaling: each method's slope and offset from score to log odds.
        thresholds: each method's probabilities up to which a face is real, and from which fake.
        part_offset: the prior log odds of fake, added to a single part's own.
        suspect_part: the probability from which a single part is pointed out.
    """

    reliability: dict[str, float] = field(default_factory=dict)
    size_slope: float = 0.0
    confidence_slope: float = 0.0
    blend: Sequence[float] = (0.5, 0.5)
    scaling: dict[str, Sequence[float]] = field(
        default_factory=lambda: dict.fromkeys(METHODS, (1.0, 0.0))
    )
    thresholds: dict[str, Sequence[float]] = field(
        default_factory=lambda: dict.fromkeys(METHODS, (0.3, 0.9))
    )
    part_offset: float = 0.0
    suspect_part: float = 0.99


@dataclass(frozen=True)
class Ballots:
    """The votes of some faces, as `(faces, parts)` arrays in the order of `PART_NAMES`.

    A logit is NaN where the part does not vote; `organ_votes` has a last axis of kinds.
    """

    part_logits: np.ndarray
    organ_logits: np.ndarray
    organ_votes: np.ndarray
    organ_weights: np.ndarray
    size_ratios: np.ndarray
    confidences: np.ndarray


def collect_ballots(faces: Sequence[FaceEvidence], voters: Sequence[Sequence[str]]) -> Ballots:
    """Gather, for each face, the votes of the parts that `voters` names for it."""
    shape = (len(faces), len(PART_NAMES))
    ballots = Ballots(
        part_logits=np.full(shape, np.nan),
        organ_logits=np.full(shape, np.nan),
        organ_votes=np.zeros((*shape, len(CLASSES))),
        organ_weights=np.zeros(shape),
        size_ratios=np.ones(shape),
        confidences=np.ones(shape),
    )
    for row, (face, names) in enumerate(zip(faces, voters, strict=True)):
        for name in names:
            at, seen = (row, PART_NAMES.index(name)), face.sightings[name]
            ballots.size_ratios[at], ballots.confidences[at] = seen.size_ratio, seen.confidence
            ballots.part_logits[at] = face.part_logits.get(name, np.nan)
            if name in face.organ_votes:
                ballots.organ_logits[at] = face.organ_logits[name]
                ballots.organ_votes[at] = face.organ_votes[name]
                ballots.organ_weights[at] = seen.organ_weight
    return ballots


def sigmoid(logits: np.ndarray | float) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def logit(probabilities: np.ndarray | float) -> np.ndarray:
    return np.log(probabilities) - np.log1p(-np.asarray(probabilities))


def kind_logits(ballots: Ballots) -> np.ndarray:
    """The organ transformer's group classifier: `(faces, kinds)`."""
    return (ballots.organ_votes * ballots.organ_weights[..., None]).sum(axis=1)


def method_weights(ballots: Ballots, calibration: Calibration) -> dict[str, np.ndarray]:
    """Each part's share of the vote: under each method, and `learned` for the fused average."""
    classified = ~np.isnan(ballots.part_logits)
    log_weights = (
        np.array([calibration.reliability.get(kind_of(name), 0.0) for name in PART_NAMES])
        + calibration.size_slope * np.log(ballots.size_ratios.clip(max=8))
        + calibration.confidence_slope * ballots.confidences
    )
    learned, organs = _shares(classified * np.exp(log_weights)), _shares(ballots.organ_weights)
    fused = _shares(calibration.blend[0] * organs + calibration.blend[1] * learned)
    return {"parts": _shares(classified), "organs": organs, "fused": fused, "learned": learned}


def raw_scores(ballots: Ballots, calibration: Calibration) -> dict[str, np.ndarray]:
    """Each method's score before scaling; NaN for a face in which it has nothing to read."""
    weights = method_weights(ballots, calibration)
    logits = np.nan_to_num(ballots.part_logits).clip(-_LOGIT_LIMIT, _LOGIT_LIMIT)
    average = (weights["parts"] * sigmoid(logits)).sum(axis=1).clip(1e-9, 1 - 1e-9)
    kinds = kind_logits(ballots)
    organs = np.logaddexp.reduce(kinds[:, 1:], axis=1) - kinds[:, 0]
    learned = (weights["learned"] * logits).sum(axis=1)
    fused = calibration.blend[0] * organs + calibration.blend[1] * learned
    scores = {"fused": fused, "parts": logit(average), "organs": organs}
    return {name: np.where(weights[name].any(axis=1), s, np.nan) for name, s in scores.items()}


def log_odds(ballots: Ballots, calibration: Calibration) -> dict[str, np.ndarray]:
    """Each method's calibrated log odds of fake."""
    return {
        method: calibration.scaling[method][0] * score + calibration.scaling[method][1]
        for method, score in raw_scores(ballots, calibration).items()
    }


def part_probabilities(ballots: Ballots, calibration: Calibration, method: str) -> np.ndarray:
    """Each part's own probability of being fake under `method`; NaN where it does not vote."""
    parts, organs = ballots.part_logits, ballots.organ_logits
    fused = (
        np.where(np.isnan(parts), organs, parts) + np.where(np.isnan(organs), parts, organs)
    ) / 2
    with np.errstate(invalid="ignore"):
        return sigmoid(
            {"parts": parts, "organs": organs, "fused": fused}[method] + calibration.part_offset
        )


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
