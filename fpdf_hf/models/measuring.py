"""Cutting a face's crops, and judging which parts are clear enough to vote."""

from dataclasses import dataclass

import cv2
import numpy as np

from .configuration_fpdf import CROP_MARGINS, TRUNK_CROP_SIDES
from .cropping import cut, into_crop, square_around
from .geometry import Box, clip_box, kind_of, map_box, size
from .locating import SMALLEST_FACE, Portrait
from .organs import ORGAN_NAMES, USUAL_BOXES

# A part's longer side in the original's pixels, below which it does not vote.
SMALLEST_PARTS = {"face": 0.9 * SMALLEST_FACE, "eye": 9, "cornea": 8, "nose": 13, "mouth": 13,
                  "eyebrow": 13, "ear": 13}  # fmt: skip
LEAST_SHARPNESS = 0.12
# The fine contrast that rounding to 8 bits gives even a wholly blurred picture.
_ROUNDING_CONTRAST = 0.2
_FACE_SIDE = TRUNK_CROP_SIDES["face"]


@dataclass(frozen=True)
class Sighting:
    """A detected part.

    Attributes:
        box: in pixels of the picture.
        sharpness: fine against coarse contrast in the face crop; about 0.4 in a sharp photo.
    """

    name: str
    box: Box
    confidence: float
    sharpness: float

    @property
    def size_ratio(self) -> float:
        """The part's size over the smallest that votes."""
        return float(size(self.box).max()) / SMALLEST_PARTS[kind_of(self.name)]

    @property
    def flaw(self) -> str | None:
        if self.size_ratio < 1:
            return "too_small"
        return "too_blurred" if self.sharpness < LEAST_SHARPNESS else None

    @property
    def organ_weight(self) -> float:
        """The organ transformer's weight: 0 with a flaw, and 1 when sure, large and sharp."""
        if self.flaw:
            return 0.0
        ratios = (self.confidence / 0.75, self.size_ratio / 1.6, self.sharpness / 0.18)
        return float(np.prod(np.minimum(ratios, 1)))


@dataclass(frozen=True)
class MeasuredFace:
    """A face ready for the classifiers.

    Attributes:
        organ_boxes: `(organs, 4)` shares of `face_crop`; a hidden organ has its usual box.
        crop_to_picture: the 3x3 matrix from those shares to the picture's pixels.
    """

    portrait: Portrait
    face_crop: np.ndarray
    organ_boxes: np.ndarray
    crop_to_picture: np.ndarray
    sightings: dict[str, Sighting]

    def crop(self, name: str, side: int) -> np.ndarray:
        if (name, side) == ("face", _FACE_SIDE):
            return self.face_crop
        return cut(self.portrait.pixels, part_square(self.portrait, name), side)


def part_square(portrait: Portrait, name: str) -> Box:
    return square_around(portrait.parts[name].box, CROP_MARGINS[kind_of(name)])


def measure(portrait: Portrait) -> MeasuredFace:
    square = part_square(portrait, "face")
    crop, into_shares = cut(portrait.pixels, square, _FACE_SIDE), into_crop(square, 1)
    boxes = {name: map_box(part.box, into_shares) for name, part in portrait.parts.items()}
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, coarse = (np.abs(grey - cv2.GaussianBlur(grey, (0, 0), sigma)) for sigma in (1.5, 5))
    sightings = {}
    for name, part in portrait.parts.items():
        x0, y0, x1, y1 = clip_box(boxes[name] * _FACE_SIDE, _FACE_SIDE - 1, _FACE_SIDE - 1)
        inside = np.s_[int(y0) : int(y1) + 1, int(x0) : int(x1) + 1]
        sharpness = float(
            (fine[inside].mean() - _ROUNDING_CONTRAST) / (coarse[inside].mean() + 0.1)
        )
        sightings[name] = Sighting(name, portrait.box_in_picture(name), part.confidence, sharpness)
    organ_boxes = np.array([boxes.get(name, USUAL_BOXES[name]) for name in ORGAN_NAMES], np.float32)
    to_picture = portrait.to_picture @ np.linalg.inv(into_shares)
    return MeasuredFace(portrait, crop, organ_boxes, to_picture, sightings)
