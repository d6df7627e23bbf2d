"""The states in which a catalogued picture is calibrated on and measured."""

from collections.abc import Callable, Iterator
from typing import Any

import cv2
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..models.analysis import Analyzer
from ..models.cropping import resized
from ..models.evidence import Evidence
from ..models.geometry import Box, size, span
from ..models.reading import Picture, read_picture
from .corpus import row_boxes
from .degradations import jpeg, rescale

Boxes = dict[str, Box]


def web(pixels: np.ndarray, boxes: Boxes) -> np.ndarray:
    """The face at 160 px at most, saved as JPEG at quality 70."""
    return jpeg(rescale(pixels, min(1.0, 160 / size(boxes["face"]).max())), 70)


def _painted(pixels: np.ndarray, box: Box) -> np.ndarray:
    x0, y0, x1, y1 = box.round().astype(int).tolist()
    return cv2.rectangle(pixels.copy(), (x0, y0), (x1, y1), (0, 0, 0), cv2.FILLED)


def _eyes(boxes: Boxes, growth: float) -> Box:
    reach = growth * size(boxes["face"]).max() * np.array([-1, -1, 1, 1])
    return span([boxes["left_eye"], boxes["right_eye"]]) + reach


def _nose_and_mouth(boxes: Boxes, growth: float) -> Box:
    x0, _, x1, _ = _eyes(boxes, 0)
    drop = growth * size(boxes["face"])[1]
    # The nose's box begins between the eyes, which this cover must leave visible.
    top = boxes["nose"][1] + 0.06 * size(boxes["face"])[1]
    return np.array([x0, top, x1, boxes["mouth"][3] + drop])


# The ensemble paper's four occlusions, in the face's own frame, and its resize.
PAPER_CONDITIONS: dict[str, Callable[[np.ndarray, Boxes], np.ndarray]] = {
    "small_eye_cover": lambda pixels, boxes: _painted(pixels, _eyes(boxes, 0)),
    "large_eye_cover": lambda pixels, boxes: _painted(pixels, _eyes(boxes, 0.05)),
    "small_nose_mouth_cover": lambda pixels, boxes: _painted(pixels, _nose_and_mouth(boxes, 0)),
    "large_nose_mouth_cover": lambda pixels, boxes: _painted(pixels, _nose_and_mouth(boxes, 0.12)),
    "resized_300": lambda pixels, _: resized(pixels, 300, 300 * len(pixels) // pixels.shape[1]),
}
_CHANGES = {"web": web, **PAPER_CONDITIONS}


def _picture(row: Any, condition: str) -> Picture:
    if condition == "clean":
        return str(row.file)
    return _CHANGES[condition](read_picture(row.file), row_boxes(row))


def examine_rows(analyzer: Analyzer, rows: pd.DataFrame, condition: str) -> list[Evidence]:
    """Run the whole detector on each row's picture; `clean` is the file as it is."""
    pictures: Iterator[Picture] = (_picture(row, condition) for row in rows.itertuples())
    return list(tqdm(analyzer.examine(pictures), total=len(rows), desc=condition))
