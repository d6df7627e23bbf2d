"""Giving detected parts to their face, and telling left from right."""

from dataclasses import dataclass

import numpy as np

from .geometry import PAIRED_KINDS, PART_KINDS, Box, centre, iou, similarity, size

# How far down the face a kind of part lies, in eye distances.
_LEVELS = {"eyebrow": -0.3, "eye": 0.0, "nose": 0.4, "face": 0.5, "mouth": 1.05}
_SAME_OBJECT_IOU = 0.3


@dataclass(frozen=True)
class Detection:
    kind: str
    box: Box
    confidence: float


def suppress(boxes: np.ndarray, scores: np.ndarray, threshold: float) -> list[Detection]:
    """Keep the best of overlapping `(n, 4)` candidates for each column of `scores`, best first."""
    detections = []
    for kind, column in zip(PART_KINDS, scores.T, strict=False):
        left = np.flatnonzero(column >= threshold)
        left = left[np.argsort(-column[left], kind="stable")]
        while len(left):
            same = iou(boxes[left[0]], boxes[left]) > _SAME_OBJECT_IOU
            same[0] = True
            # Averaging steadies the box against small changes of the input.
            weights = column[left[same]] ** 4
            box = weights @ boxes[left[same]] / weights.sum()
            detections.append(Detection(kind, box, float(column[left[0]])))
            left = left[~same]
    return detections


def parts_of(face: Detection, detections: list[Detection]) -> list[Detection]:
    """The best parts that lie in `face` and no deeper inside a neighbour."""
    faces = [d for d in detections if d.kind == "face"]

    def belongs(part: Detection) -> bool:
        offsets = [np.abs((centre(part.box) - centre(f.box)) / size(f.box)).max() for f in faces]
        nearest = int(np.argmin(offsets))
        return faces[nearest] is face and offsets[nearest] < (0.72 if part.kind == "ear" else 0.52)

    parts = []
    for kind in PART_KINDS[1:]:
        found = [d for d in detections if d.kind == kind and belongs(d)]
        parts += found[: 2 if kind in PAIRED_KINDS else 1]
    return parts


def lean_degrees(face: Detection, parts: list[Detection]) -> float:
    """How far the head is turned clockwise in the picture's plane, from -180 to 180."""
    levelled = [part for part in [face, *parts] if part.kind in _LEVELS]
    levels = np.array([_LEVELS[part.kind] for part in levelled])
    if np.ptp(levels) < 0.3:
        return 0.0
    down = (levels - levels.mean()) @ np.stack([centre(part.box) for part in levelled])
    across = np.array([down[1], -down[0]])
    for kind in ("eye", "eyebrow"):
        if len(pair := [centre(part.box) for part in parts if part.kind == kind]) == 2:
            line = (pair[1] - pair[0]) * np.sign((pair[1] - pair[0]) @ across)
            return float(np.degrees(np.arctan2(line[1], line[0])))
    # Without a pair, a head seen from the side would pass for a leaning one.
    return 90.0 * round(np.degrees(np.arctan2(across[1], across[0])) / 90)


def name_parts(face: Detection, parts: list[Detection], lean: float) -> dict[str, Detection]:
    """Name each part; left and right are the subject's."""
    to_level = similarity(np.zeros(2), np.zeros(2), degrees=-lean)[0, :2]

    def across(detection: Detection) -> float:
        return float(centre(detection.box) @ to_level)

    named = {"face": face} | {p.kind: p for p in parts if p.kind not in PAIRED_KINDS}
    midline = across(named.get("nose", face))
    for kind in ("eye", "eyebrow", "ear"):
        pair = sorted((part for part in parts if part.kind == kind), key=across)
        if len(pair) == 2 and across(pair[1]) - across(pair[0]) > 0.12 * size(face.box).min():
            named[f"right_{kind}"], named[f"left_{kind}"] = pair
        elif pair:
            best = max(pair, key=lambda part: part.confidence)
            named[f"{'right' if across(best) < midline else 'left'}_{kind}"] = best
    for side in ("right", "left"):
        if eye := named.get(f"{side}_eye"):
            for cornea in (part for part in parts if part.kind == "cornea"):
                if np.abs(centre(cornea.box) - centre(eye.box)).max() < size(eye.box).max() / 2:
                    named.setdefault(f"{side}_cornea", cornea)
    return named
