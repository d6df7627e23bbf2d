"""From evidence to a report. No network runs here."""

import math
from collections.abc import Collection, Iterable

import numpy as np

from .configuration_fpdf import CLASSES
from .evidence import Evidence, FaceEvidence
from .fusion import (
    Calibration,
    collect_ballots,
    kind_logits,
    log_odds,
    method_weights,
    part_probabilities,
    sigmoid,
)
from .geometry import PART_KINDS, PART_NAMES, Box, clip_box, kind_of
from .report import METHODS, Face, Method, Part, Report, Verdict

_CENTRAL_KINDS = ("eye", "nose", "mouth")


def expand_parts(names: Iterable[str]) -> frozenset[str]:
    """Check part names, and expand a kind such as `eye` to both sides.

    >>> sorted(expand_parts(["eye", "nose"]))
    ['left_eye', 'nose', 'right_eye']
    """
    wanted = {names} if isinstance(names, str) else set(names)
    if unknown := sorted(wanted - {*PART_NAMES, *PART_KINDS}, key=str):
        raise ValueError(f"Unknown part {unknown[0]!r}. Parts are: {', '.join(PART_NAMES)}.")
    return frozenset(name for name in PART_NAMES if wanted & {name, kind_of(name)})


def check_method(method: str) -> None:
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Methods are: {', '.join(METHODS)}.")


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0.05 <= threshold <= 1:
        raise ValueError(f"The detection threshold must be from 0.05 to 1, not {threshold}.")


def voters(face: FaceEvidence, excluded: Collection[str] = ()) -> list[str]:
    """The parts that were found, are clear enough, and were not left out."""
    return [name for name, seen in face.sightings.items() if not seen.flaw and name not in excluded]


def obstacle(face: FaceEvidence) -> str | None:
    """Why a face holds too little evidence for a verdict, if it does."""
    if flaw := face.sightings["face"].flaw:
        return flaw
    central = [seen for name, seen in face.sightings.items() if kind_of(name) in _CENTRAL_KINDS]
    if not central:
        return "mostly_hidden"
    return central[0].flaw if all(seen.flaw for seen in central) else None


def decide(
    evidence: Evidence,
    calibration: Calibration,
    method: Method = "fused",
    exclude: Iterable[str] = (),
) -> Report:
    """Judge every face by `method`, without the parts in `exclude`."""
    check_method(method)
    excluded = expand_parts(exclude)
    if evidence.error:
        return Report(evidence.source, error=evidence.error, method=method)
    # A picture is no likelier to be forged for showing more people, so each face's prior shrinks.
    crowd = math.log(max(1, sum(not obstacle(face) for face in evidence.faces)))
    faces = [
        _judge(face, evidence.size, calibration, method, excluded, crowd) for face in evidence.faces
    ]
    verdict: Verdict = "uncertain" if faces else "no_face"
    probability = None
    if judged := [face for face in faces if face.fake_probability is not None]:
        probability = max(face.fake_probability or 0.0 for face in judged)
        verdict = max((face.verdict for face in judged), key=("real", "uncertain", "fake").index)
    return Report(
        source=evidence.source,
        verdict=verdict,
        fake_probability=probability,
        faces=faces,
        faces_left_out=evidence.faces_left_out,
        provenance=evidence.provenance,
        method=method,
    )


def _judge(
    face: FaceEvidence,
    picture_size: tuple[int, int],
    calibration: Calibration,
    method: Method,
    excluded: frozenset[str],
    crowd: float,
) -> Face:
    reason = obstacle(face)
    ballots = collect_ballots([face], [[] if reason else voters(face, excluded)])
    scores = {
        name: _rounded(odds[0] - crowd) for name, odds in log_odds(ballots, calibration).items()
    }
    weights = method_weights(ballots, calibration)[method][0]
    own = part_probabilities(ballots, calibration, method)[0]
    parts = []
    for name, weight, probability in zip(PART_NAMES, weights, own, strict=True):
        seen, used = face.sightings.get(name), not np.isnan(probability)
        if seen is None:
            parts.append(Part(name, None, None, False, None, "not_visible", 0.0))
            continue
        why_not = seen.flaw or ("excluded" if name in excluded else reason or "not_in_method")
        parts.append(
            Part(
                name=name,
                box_xyxy=_whole_pixels(seen.box, picture_size),
                detection_confidence=round(seen.confidence, 3),
                used=used,
                fake_probability=round(float(probability), 4) if used else None,
                reason=None if used else why_not,
                weight=round(float(weight), 3),
            )
        )
    suspect_from = 1 - (1 - calibration.suspect_part) * math.exp(-crowd)
    suspects = [
        n for n, p in zip(PART_NAMES, own, strict=True) if n != "face" and p >= suspect_from
    ]

    real_up_to, fake_from = calibration.thresholds[method]
    # No crowd can clear a face that by itself is likelier fake than real.
    real_up_to = min(real_up_to, float(sigmoid(-crowd)))
    verdict: Verdict = "uncertain"
    if (score := scores[method]) is None:
        reason = reason or "excluded"
    elif score >= fake_from:
        verdict = "fake"
    elif suspects or score > real_up_to:
        reason = "suspect_part" if suspects else "mixed_evidence"
    else:
        verdict = "real"
    kinds = kind_logits(ballots)[0, 1:]
    likeliest = CLASSES[1 + kinds.argmax()].removeprefix("self_made_")
    return Face(
        box_xyxy=_whole_pixels(face.sightings["face"].box, picture_size),
        verdict=verdict,
        fake_probability=score,
        reason=reason,
        suspected_kind=likeliest if verdict != "real" and kinds.any() else None,
        suspect_parts=suspects,
        method_probabilities=scores,
        parts=parts,
    )


def _rounded(odds: float) -> float | None:
    return None if np.isnan(odds) else round(float(sigmoid(odds)), 6)


def _whole_pixels(box: Box, picture_size: tuple[int, int]) -> list[int]:
    return [round(float(value)) for value in clip_box(box, *picture_size)]
