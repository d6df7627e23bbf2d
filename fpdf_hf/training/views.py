"""Training views: one face, perhaps forged, as it might reach us.

Size, compression, colour, covers and crops are drawn alike for real and fake faces, and a
forgery shares all of them with a view of its real source.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from ..models.cropping import square_around
from ..models.geometry import PADDING_GREY, Box, centre, clip_box, map_box, similarity, size
from ..models.reading import read_picture
from .corpus import row_boxes
from .degradations import compress, recolour, rescale, retouch
from .forgeries import Strangers, blended, rendered_file, rendered_part, rerendered
from .occluders import Occluders

# CIPLAB's flags name the sides of the picture, so its left eye is the subject's right.
_EDIT_FLAGS = ("right_eye", "left_eye", "nose", "mouth")
_RESAMPLERS = (cv2.INTER_AREA, cv2.INTER_AREA, cv2.INTER_CUBIC, cv2.INTER_LINEAR)
_ORIGIN = np.zeros(2)
FORGED_ABOVE, REAL_BELOW = 160, 40


@dataclass(frozen=True)
class View:
    pixels: np.ndarray
    face: Box
    forged: np.ndarray
    """255 where the picture is forged, 0 where it is real, and 128 where that is unknown."""
    kind: str
    recipe: str
    detail: float
    """The face's side in pixels at the smallest that it has been."""
    covered: bool
    tight: bool


def forgeable(rows: pd.DataFrame) -> pd.DataFrame:
    """The real, uncovered faces, in an order that mixes their sources."""
    return rows[(rows.kind == "real") & (rows.occlusion == "")].sort_values("blob")


class ViewMaker:
    def __init__(self, data_dir: Path, rows: pd.DataFrame) -> None:
        """The real ones of `rows` lend their features to forgeries."""
        self.strangers = Strangers(forgeable(rows))
        self.occluders = Occluders(data_dir)
        self.renders = data_dir / "renders"

    def views(self, row: Any, pixels: np.ndarray, seed: list[int], forge: bool) -> list[View]:
        """One view of the row's face and, with `forge`, the same view of a forgery of it."""
        rng = np.random.default_rng([*seed, 0])
        boxes = row_boxes(row)
        versions = [(pixels, _known_forgery(row, pixels, boxes), row.kind, "")]
        largest_side, tight = 680.0, rng.random() < 0.14
        if forge and (file := rendered_file(row, self.renders)).exists() and rng.random() < 0.7:
            name = rendered_part(row)
            forgery = rerendered(pixels, boxes, name, read_picture(file), rng)
            versions.append((*forgery, "swap" if name == "face" else "edit", "rerendered"))
            largest_side = 200.0 if name == "face" else largest_side
        elif forge:
            whole = rng.random() < 0.65 or "nose" not in boxes
            borrows = rng.random() < (0.45 if whole else 0.65)
            stranger = self.strangers.aligned(boxes, pixels.shape, rng) if borrows else None
            forgery = blended(pixels, boxes, whole, rng, stranger)
            versions.append((*forgery, "swap" if whole else "edit", "blended"))
            if whole and rng.random() < 0.35:
                # Swaps mostly come as small faces cut from a video.
                largest_side, tight = rng.uniform(80, 170), rng.random() < 0.5
        source, *forgeries = (
            self._view(*version, boxes, largest_side, tight, np.random.default_rng([*seed, 1]))
            for version in versions
        )
        return [source, *(view for view in forgeries if _shows(view, source))]

    def _view(
        self,
        pixels: np.ndarray,
        forged: np.ndarray,
        kind: str,
        recipe: str,
        boxes: dict[str, Box],
        largest_side: float,
        tight: bool,
        rng: np.random.Generator,
    ) -> View:
        face = boxes["face"]
        native = float(size(face).max())
        wanted = np.inf if rng.random() < 0.3 else np.exp(rng.uniform(np.log(70), np.log(460)))
        detail = min(native, wanted, largest_side)
        region = square_around(face, 1.6)
        if tight:
            region = face + np.array([-1, -1, 1, 1]) * rng.uniform(-0.1, 0.08, 4) * native
        x0, y0, x1, y1 = clip_box(region, *pixels.shape[1::-1]).astype(int)
        scale = detail / native
        resampler = _RESAMPLERS[rng.integers(4)] if scale > 0.5 else cv2.INTER_AREA
        pixels = rescale(pixels[y0:y1, x0:x1], scale, resampler)
        matrix = similarity(np.array([x0, y0]), _ORIGIN, scale)
        if rng.random() < 0.2:
            middle = centre(map_box(face, matrix))
            turn = similarity(middle, middle, degrees=rng.uniform(-16, 16))
            pixels = cv2.warpAffine(
                pixels, turn[:2], pixels.shape[1::-1], flags=cv2.INTER_CUBIC,
                borderValue=PADDING_GREY if rng.random() < 0.5 else (0, 0, 0),
            )  # fmt: skip
            matrix = turn @ matrix
        if rng.random() < 0.5:
            pixels = cv2.flip(pixels, 1)
            matrix = np.array([[-1, 0, pixels.shape[1]], [0, 1, 0], [0, 0, 1]]) @ matrix
        forged = cv2.warpAffine(forged, matrix[:2], pixels.shape[1::-1], flags=cv2.INTER_NEAREST)
        boxes = {name: map_box(box, matrix) for name, box in boxes.items()}
        covered = rng.random() < 0.2
        if covered:
            forged[self.occluders.cover(pixels, boxes, rng) > 128] = 128
        if rng.random() < 0.5:
            pixels = recolour(pixels, rng)
        pixels = compress(retouch(pixels, detail, rng), rng)
        face = boxes["face"]
        if detail < 250 and rng.random() < 0.1:
            zoom = rng.uniform(1.2, 2.2)
            pixels = compress(rescale(pixels, zoom, _RESAMPLERS[rng.integers(2, 4)]), rng)
            forged, face = rescale(forged, zoom, cv2.INTER_NEAREST), face * zoom
        return View(pixels, face, forged, kind, recipe, detail, covered, tight)


def _shows(forgery: View, source: View) -> bool:
    """A forgery that a cover or compression erased would teach that real faces are fake."""
    changed = forgery.forged > FORGED_ABOVE
    if changed.sum() < 0.012 * size(forgery.face).prod():
        return False
    return bool(cv2.absdiff(forgery.pixels, source.pixels)[changed].mean() > 4)


def _known_forgery(row: Any, pixels: np.ndarray, boxes: dict[str, Box]) -> np.ndarray:
    """What a row's label says about each pixel."""
    level = {"real": 0, "swap": 128, "edit": 128}.get(row.kind, 255)
    forged = np.full(pixels.shape[:2], level, np.uint8)
    levels = {"face": 255} if row.kind == "swap" else {}
    if row.edited_parts:
        levels = {n: 255 * int(flag) for n, flag in zip(_EDIT_FLAGS, row.edited_parts, strict=True)}
    for name, level in levels.items():
        axes = size(boxes[name]) * (0.8 if name == "face" else 1) + 0.08 * size(boxes["face"])
        cv2.ellipse(forged, (centre(boxes[name]).tolist(), axes.tolist(), 0), level, cv2.FILLED)
    return forged
