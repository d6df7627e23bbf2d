"""Random masks, sunglasses, objects and paint for training pictures."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ..covers import Cover, face_mask, put_on, sunglasses
from ..models.geometry import Box
from .corpus import picture_name, read_table

_SHARES = {"mask": 0.24, "sunglasses": 0.34, "glasses": 0.06, "scarf": 0.06, "object": 0.12,
           "paint": 0.18}  # fmt: skip


class Occluders:
    """Draws from the pulled cut-outs, and from drawn covers where there are none."""

    def __init__(self, data_dir: Path) -> None:
        self.cut_outs: dict[str, list[np.ndarray]] = {kind: [] for kind in _SHARES}
        for row in read_table("occluders.csv").assign(region="", frame="").itertuples():
            if (file := data_dir / "pictures" / picture_name(row)).exists():
                sprite = Image.open(file).convert("RGBA")
                sprite = sprite.crop(sprite.getchannel("A").getbbox())
                sprite.thumbnail((320, 320))
                self.cut_outs[row.kind].append(np.asarray(sprite))

    def cover(
        self, pixels: np.ndarray, boxes: Mapping[str, Box], rng: np.random.Generator
    ) -> np.ndarray:
        """Put one random thing on the face, in place, and return its opacity map."""
        kind = rng.choice(list(_SHARES), p=list(_SHARES.values()))
        cover = self._cut_out(kind, rng) if self.cut_outs[kind] else _paint(rng)
        if kind in ("mask", "sunglasses") and rng.random() < 0.12:
            red, green, blue = rng.integers(0, 256 if kind == "mask" else 70, 3).tolist()
            cover = (face_mask if kind == "mask" else sunglasses)((red, green, blue))
        x0, y0, x1, y1 = cover.place_xyxy + rng.normal(0, 0.035, 4)
        return put_on(pixels, Cover(cover.sprite, (x0, y0, x1, y1)), boxes)

    def _cut_out(self, kind: str, rng: np.random.Generator) -> Cover:
        sprite = self.cut_outs[kind][rng.integers(len(self.cut_outs[kind]))]
        gain = np.append(rng.uniform(0.5, 1.0) * rng.uniform(0.85, 1.1, 3), 1)
        if kind == "sunglasses" and rng.random() < 0.5:
            # Real lenses are mostly dark, and many let the eye show faintly.
            gain *= (*[rng.uniform(0.2, 0.7)] * 3, rng.uniform(0.72, 1))
        sprite = cv2.multiply(sprite, tuple(gain))  # type: ignore[call-overload]
        if kind == "mask":
            return Cover(sprite, (-1.15, rng.uniform(0.05, 0.35), 1.15, 2.0))
        if kind == "scarf":
            return Cover(sprite, (-1.4, rng.uniform(0.2, 0.85), 1.4, 2.8))
        if kind == "object":
            x, y, half = rng.uniform(-0.9, 0.9), rng.uniform(-0.3, 1.5), rng.uniform(0.4, 0.9)
            return Cover(sprite, (x - half, y - half, x + half, y + half))
        height = 2.25 * sprite.shape[0] / sprite.shape[1]
        return Cover(sprite, (-1.12, -0.4 * height, 1.12, 0.6 * height))


def _paint(rng: np.random.Generator) -> Cover:
    """A flat box or brush stroke over the eyes, the lower face or any one spot."""
    colour = np.array([[0] * 3, [rng.integers(256)] * 3, rng.integers(0, 256, 3)])[rng.integers(3)]
    sprite = np.full((64, 64, 4), (*colour, 255), np.uint8)
    if rng.random() < 0.4:
        stroke = np.zeros((64, 64), np.uint8)
        cv2.polylines(stroke, [rng.integers(14, 50, (5, 2), np.int32)], False, 255, 28, cv2.LINE_AA)
        sprite[..., 3] = stroke
    grow = rng.uniform(0, 0.25)
    spots = np.array([(-0.5, 0), (0.5, 0), (0, 0.5), (0, 1.05), rng.uniform(-0.8, 1.3, 2)])
    x, y = spots[rng.integers(len(spots))]
    places = [
        (-0.75, -0.1, 0.75, 0.1),
        (-0.7, 0.05, 0.7, 1.25),
        (x - 0.3, y - 0.2, x + 0.3, y + 0.2),
    ]
    x0, y0, x1, y1 = places[rng.integers(3)]
    return Cover(sprite, (x0 - grow, y0 - grow, x1 + grow, y1 + grow))
