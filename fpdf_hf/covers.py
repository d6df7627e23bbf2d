"""Things laid over a face: for the page's buttons, for training and for evaluation.

A cover is an RGBA sprite and its place in the face's own frame, in which the eyes lie at
`(-0.5, 0)` and `(0.5, 0)` and the mouth at `(0, 1.05)`. It follows a tilted or turned head.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageDraw

from .models.geometry import Box, centre, size

Colour = tuple[int, int, int]

_FRAME_POINTS = np.array([[-0.5, 0], [0.5, 0], [0, 1.05]], np.float32)
_USUAL_PLACE_IN_FACE = {"right_eye": (0.28, 0.3), "left_eye": (0.72, 0.3), "mouth": (0.5, 0.72)}


@dataclass(frozen=True)
class Cover:
    sprite: np.ndarray
    place_xyxy: tuple[float, float, float, float]


def face_mask(colour: Colour = (150, 200, 228)) -> Cover:
    """A pleated medical mask over nose, mouth and chin."""
    sprite = Image.new("RGBA", (480, 360), (*colour, 0))
    draw = ImageDraw.Draw(sprite)
    across = np.linspace(-1, 1, 41)
    top = [(240 + 232 * x, 6 + 62 * abs(x) ** 1.3) for x in across]
    bottom = [(240 - 232 * x, 120 + 234 * (1 - abs(x) ** 2.6) ** 0.6) for x in across]
    draw.polygon(top + bottom, fill=(*colour, 255), outline=(245, 245, 245, 255), width=7)
    fold = (*(int(channel * 0.8) for channel in colour), 255)
    for y, reach in ((120, 205), (175, 195), (230, 170)):
        pleat = [(240 + reach * x, y + 22 * (1 - x * x)) for x in across]
        draw.line(pleat, fill=fold, width=5, joint="curve")
    return Cover(np.asarray(sprite), (-1.15, 0.2, 1.15, 1.95))


def sunglasses(colour: Colour = (22, 24, 30)) -> Cover:
    """Opaque sunglasses."""
    sprite = Image.new("RGBA", (480, 160), (8, 8, 8, 0))
    draw = ImageDraw.Draw(sprite)
    frame, glint = (8, 8, 8, 255), (*(min(channel + 45, 255) for channel in colour), 255)
    draw.rounded_rectangle((0, 26, 479, 48), 8, fill=frame)
    for x in (22, 258):
        draw.rounded_rectangle((x, 4, x + 200, 155), 58, (*colour, 255), frame, width=10)
        draw.line((x + 36, 74, x + 76, 30), fill=glint, width=9)
    return Cover(np.asarray(sprite), (-1.1, -0.3, 1.1, 0.44))


def put_on(pixels: np.ndarray, cover: Cover, boxes: Mapping[str, Box]) -> np.ndarray:
    """Lay `cover` over the face with the given part boxes, changing `pixels` in place.

    Returns the cover's opacity at every pixel, as uint8.
    """
    face = boxes["face"]
    anchors = np.array(
        [
            centre(boxes[name]) if name in boxes else face[:2] + size(face) * place
            for name, place in _USUAL_PLACE_IN_FACE.items()
        ],
        np.float32,
    )
    x0, y0, x1, y1 = cover.place_xyxy
    sprite = cover.sprite
    shown_width = (x1 - x0) * float(size(face).max()) / 2.4
    while sprite.shape[1] > 2 * shown_width and min(sprite.shape[:2]) > 8:
        sprite = cv2.pyrDown(sprite)
    in_sprite = (_FRAME_POINTS - (x0, y0)) / (x1 - x0, y1 - y0) * sprite.shape[1::-1]
    matrix = cv2.getAffineTransform(in_sprite.astype(np.float32), anchors)
    layer = cv2.warpAffine(sprite, matrix, pixels.shape[1::-1])
    opacity = np.ascontiguousarray(layer[..., 3])
    x, y, width, height = cv2.boundingRect(opacity)
    if width:
        window = np.s_[y : y + height, x : x + width]
        weight = opacity[window].astype(np.float32) / 255
        pixels[window] = cv2.blendLinear(layer[window][..., :3], pixels[window], weight, 1 - weight)
    return opacity
