"""Which parts of a catalogued face can be seen, and where."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from PIL import Image

from ..models.geometry import Box, box_around, centre, clip_box, kind_of, map_box, size
from .corpus import row_boxes

# CelebAMask-HQ's palette indices. Its left and right are not reliable, so sides are pooled.
_MASK_INDICES = {"nose": (2,), "eye": (4, 5), "eyebrow": (6, 7), "mouth": (10, 11, 12)}
_GLASSES, _EARS = 3, (8, 9)
_CLOSED_EYE_ASPECT = 0.17


@dataclass(frozen=True)
class PartLabels:
    """Boxes of all parts, those of them that are hidden, and the kinds that we cannot vouch for."""

    boxes: dict[str, Box]
    hidden: frozenset[str]
    unknown_kinds: frozenset[str]

    @property
    def visible(self) -> dict[str, Box]:
        return {
            name: box
            for name, box in self.boxes.items()
            if name not in self.hidden and kind_of(name) not in self.unknown_kinds
        }

    def mapped(self, matrix: np.ndarray) -> Self:
        return replace(self, boxes={name: map_box(b, matrix) for name, b in self.boxes.items()})

    def under(self, opacity: np.ndarray) -> Self:
        """Hide the parts that a cover with this uint8 opacity map mostly conceals."""
        covered = {
            name
            for name, box in self.boxes.items()
            if name != "face" and (window(opacity, box) > 150).mean() > 0.45
        }
        return replace(self, hidden=self.hidden | covered)


def window(pixels: np.ndarray, box: Box) -> np.ndarray:
    """The pixels inside `box`; at least one."""
    x0, y0, x1, y1 = clip_box(box, pixels.shape[1] - 1, pixels.shape[0] - 1).astype(int)
    return pixels[y0 : y1 + 1, x0 : x1 + 1]


def catalogue_labels(row: Any) -> PartLabels:
    """Combine a row's landmark boxes with what its segmentation mask and `occlusion` say."""
    boxes = row_boxes(row)
    covered = {"mask": ("nose", "mouth"), "sunglasses": ("eye", "cornea")}.get(row.occlusion, ())
    hidden = {name for name in boxes if kind_of(name) in covered}
    unknown = {"eyebrow"} if row.occlusion == "sunglasses" and not row.mask_file else set()
    if row.mask_file:
        mask = np.asarray(Image.open(row.mask_file))
        hidden |= {name for name, box in boxes.items() if _absent(mask, name, box)}
        boxes |= _ears(mask, boxes["face"])
    else:
        unknown.add("ear")
    for side in ("left", "right"):
        width, height = size(boxes[f"{side}_eye"])
        if f"{side}_eye" in hidden or height < _CLOSED_EYE_ASPECT * width:
            hidden.add(f"{side}_cornea")
    return PartLabels(boxes, frozenset(hidden), frozenset(unknown))


def doubting_dark_eyes(labels: PartLabels, pixels: np.ndarray) -> PartLabels:
    """Withhold the eye labels of a face that may wear sunglasses that the catalogue missed.

    A lens also darkens the skin below the eye, which is otherwise as bright as the nose.
    """
    eyes = [labels.boxes[name] for name in ("left_eye", "right_eye") if name not in labels.hidden]
    if not eyes or "nose" in labels.hidden:
        return labels
    width = size(labels.boxes["face"])[0]
    below = [box_around(centre(eye) + (0, 0.08 * width), 0.06 * width) for eye in eyes]
    nose = np.percentile(window(pixels, labels.boxes["nose"]).max(axis=2), 70)
    if max(window(pixels, box).max(axis=2).mean() for box in below) > 0.66 * nose:
        return labels
    return replace(labels, unknown_kinds=labels.unknown_kinds | {"eye", "cornea", "eyebrow"})


def _absent(mask: np.ndarray, name: str, box: Box) -> bool:
    if kind_of(name) not in _MASK_INDICES:
        return False
    # The annotators painted clear glasses over the eyes behind them.
    indices = _MASK_INDICES[kind_of(name)] + ((_GLASSES,) if kind_of(name) == "eye" else ())
    return bool(np.isin(window(mask, box), indices).mean() < 0.08)


def _ears(mask: np.ndarray, face: Box) -> dict[str, Box]:
    ys, xs = np.nonzero((mask == _EARS[0]) | (mask == _EARS[1]))
    ears = {}
    for name, on_side in (("right_ear", xs < centre(face)[0]), ("left_ear", xs >= centre(face)[0])):
        if on_side.sum() > 0.003 * size(face).prod():
            x, y = xs[on_side], ys[on_side]
            ears[name] = np.array([x.min(), y.min(), x.max() + 1, y.max() + 1], np.float32)
    return ears
