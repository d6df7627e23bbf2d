"""Pictures for the page, as data URIs: they reach their owner's browser and are stored nowhere."""

import base64
from collections.abc import Collection

import cv2
import numpy as np

from ..models.cropping import resized
from ..models.evidence import FaceEvidence
from ..models.fusion import sigmoid
from ..models.geometry import Box, centre, size
from ..models.organs import CELL_ORGANS, ORGAN_NAMES

HEAT_SIDE = 64
_HEAT_COLOUR = (255, 110, 0)


def preview(pixels: np.ndarray, longest_side: int) -> str:
    scale = min(1.0, longest_side / max(pixels.shape))
    height, width = (max(1, round(side * scale)) for side in pixels.shape[:2])
    bgr = cv2.cvtColor(resized(pixels, width, height), cv2.COLOR_RGB2BGR)
    return _data_uri("jpeg", cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 85])[1])


def close_up(face: Box, picture_size: tuple[int, int]) -> Box:
    """The whole-pixel window that shows a face with some room, inside the picture."""
    extent = np.minimum(np.ceil(1.7 * size(face).max()), picture_size)
    top_left = np.round(centre(face) - extent / 2).clip(0, picture_size - extent)
    return np.concatenate([top_left, top_left + extent]).astype(int)


def heat_map(face: FaceEvidence, organs: Collection[str]) -> np.ndarray:
    """The probability of forgery across the face crop, from the cells of the given `organs`."""
    counted = np.array([ORGAN_NAMES[index] in organs for index in CELL_ORGANS])
    boxes, logits = face.cell_boxes[counted], face.cell_logits[counted]
    places = (np.arange(HEAT_SIDE) + 0.5) / HEAT_SIDE
    offsets = (places - centre(boxes)[..., None]) / size(boxes)[..., None]
    across, down = np.exp(-2.5 * offsets**2).transpose(1, 0, 2)
    # The constant lets the map fade out where no cell reaches.
    return (down.T * sigmoid(logits)) @ across / (down.T @ across + 0.03)


def heat_picture(heat: np.ndarray) -> str:
    bgra = np.full((*heat.shape, 4), (*_HEAT_COLOUR[::-1], 0), np.uint8)
    bgra[..., 3] = 150 * np.interp(heat, (0.4, 0.85), (0, 1))
    return _data_uri("png", cv2.imencode(".png", bgra)[1])


def _data_uri(kind: str, content: np.ndarray) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content.tobytes()).decode()}"
