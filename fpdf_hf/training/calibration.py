"""Fitting the fusion weights, the scaling and the verdict thresholds on `val`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from ..models.configuration_fpdf import CLASSIFIED_KINDS
from ..models.evidence import Evidence
from ..models.fusion import (
    Ballots,
    Calibration,
    collect_ballots,
    log_odds,
    logit,
    part_probabilities,
    raw_scores,
    sigmoid,
)
from ..models.verdicts import obstacle, voters

# Errors allowed on `val`. They lie well under the product's targets, since pictures from other
# sources are judged worse than those from sources that training has seen.
REAL_CALLED_FAKE = 0.005
GENERATED_CALLED_REAL = 0.01
REAL_WITH_SUSPECT_PART = 0.005
_PRIOR_STRENGTH = 1e-3


def calibrate(evidence: Sequence[Evidence], kinds: Sequence[str]) -> Calibration:
    """`kinds` are `real` or each picture's kind of fake.

    Pictures with several faces are passed over: their label holds for one of the faces only.
    """
    usable = [i for i, one in enumerate(evidence) if len(one.faces) == 1]
    usable = [i for i in usable if not obstacle(evidence[i].faces[0])]
    faces, kind = [evidence[i].faces[0] for i in usable], np.array(kinds)[usable]
    fake = kind != "real"
    if len(set(fake)) < 2:
        raise ValueError("Calibration needs both real and fake faces in `val`; add more pictures.")
    ballots = collect_ballots(faces, [voters(face) for face in faces])

    calibration = _fit_fusion(ballots, fake)
    scaling = {}
    for method, scores in raw_scores(ballots, calibration).items():
        line = LogisticRegression(C=10).fit(scores[:, None], fake)
        scaling[method] = [float(line.coef_[0, 0]), float(line.intercept_[0])]
    calibration = replace(calibration, scaling=dict(scaling), part_offset=float(logit(fake.mean())))

    generated = np.isin(kind, ("gan", "diffusion"))
    thresholds = {}
    for method, odds in log_odds(ballots, calibration).items():
        fake_from = max(0.1, np.quantile(odds[~fake], 1 - REAL_CALLED_FAKE))
        missable = odds[generated if generated.any() else fake]
        real_up_to = min(-0.1, np.quantile(missable, GENERATED_CALLED_REAL))
        thresholds[method] = [float(sigmoid(real_up_to)), float(sigmoid(fake_from))]
    worst_part = np.nan_to_num(part_probabilities(ballots, calibration, "fused")[~fake, 1:]).max(
        axis=1
    )
    suspect_part = max(0.9, float(np.quantile(worst_part, 1 - REAL_WITH_SUSPECT_PART)))
    return replace(calibration, thresholds=dict(thresholds), suspect_part=suspect_part)


def _fit_fusion(ballots: Ballots, fake: np.ndarray) -> Calibration:
    def unpack(values: np.ndarray) -> Calibration:
        *reliability, size_slope, confidence_slope, organs, parts, offset = values.tolist()
        fitted = Calibration(
            reliability=dict(zip(CLASSIFIED_KINDS, reliability, strict=True)),
            size_slope=size_slope,
            confidence_slope=confidence_slope,
            blend=(0.5 * np.exp([organs, parts])).tolist(),
        )
        return replace(fitted, scaling=fitted.scaling | {"fused": (1.0, offset)})

    def loss(values: np.ndarray) -> float:
        odds = log_odds(ballots, unpack(values))["fused"]
        surprise = np.logaddexp(0, np.where(fake, -odds, odds)).mean()
        return float(surprise + _PRIOR_STRENGTH * np.square(values[:-1]).sum())

    return unpack(minimize(loss, np.zeros(len(CLASSIFIED_KINDS) + 5), method="L-BFGS-B").x)
