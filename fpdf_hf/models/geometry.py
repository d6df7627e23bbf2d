"""Boxes and the parts of a face. A box is `x0, y0, x1, y1` in pixels, as a float array."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

Box: TypeAlias = np.ndarray

PART_KINDS = ("face", "eye", "cornea", "nose", "mouth", "eyebrow", "ear")
PAIRED_KINDS = ("eye", "cornea", "eyebrow", "ear")
PART_NAMES = (
    "face",
    "right_eye",
    "left_eye",
    "right_cornea",
    "left_cornea",
    "nose",
    "mouth",
    "right_eyebrow",
    "left_eyebrow",
    "right_ear",
    "left_ear",
)
PADDING_GREY = (114, 114, 114)
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_UNIT_CIRCLE = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


def kind_of(part_name: str) -> str:
    """Drop the side from a part's name.

    >>> kind_of("left_eye"), kind_of("nose")
    ('eye', 'nose')
    """
    return part_name.rpartition("_")[2]


def centre(box: Box) -> np.ndarray:
    return (box[..., :2] + box[..., 2:]) / 2


def size(box: Box) -> np.ndarray:
    """Width and height."""
    return box[..., 2:] - box[..., :2]


def area(box: Box) -> np.ndarray:
    return size(box).clip(0).prod(axis=-1)


def box_around(point: np.ndarray, extent: float | np.ndarray) -> Box:
    """The box centred on `point` with the given side, or width and height."""
    return np.concatenate([point - extent / 2, point + extent / 2])


def span(boxes: Iterable[Box]) -> Box:
    """The smallest box that holds all of `boxes`."""
    stack = np.stack(list(boxes))
    return np.concatenate([stack[:, :2].min(axis=0), stack[:, 2:].max(axis=0)])


def clip_box(box: Box, width: float, height: float) -> Box:
    return box.clip(0, [width, height, width, height])


def intersection(first: Box, second: Box) -> np.ndarray:
    """The area that two boxes share; broadcasts over leading axes."""
    top_left = np.maximum(first[..., :2], second[..., :2])
    bottom_right = np.minimum(first[..., 2:], second[..., 2:])
    return (bottom_right - top_left).clip(0).prod(axis=-1)


def iou(first: Box, second: Box) -> np.ndarray:
    shared = intersection(first, second)
    return shared / np.maximum(area(first) + area(second) - shared, 1e-9)


def map_points(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a 3x3 homography to `(n, 2)` points."""
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def map_box(box: Box, matrix: np.ndarray) -> Box:
    """Apply a 3x3 homography to a box.

    The box stands for its inscribed ellipse: face parts are round, and mapping the corners
    would inflate the box under rotation.
    """
    outline = map_points(centre(box) + _UNIT_CIRCLE * size(box) / 2, matrix)
    return np.concatenate([outline.min(axis=0), outline.max(axis=0)])


def similarity(
    source: np.ndarray, target: np.ndarray, scale: float = 1.0, degrees: float = 0.0
) -> np.ndarray:
    """The 3x3 matrix that takes point `source` to `target`, scaling and turning clockwise."""
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    matrix = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    matrix[:2, 2] = target - matrix[:2, :2] @ source
    return matrix
