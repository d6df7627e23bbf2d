"""Cutting squares out of a picture; training and inference share this code."""

import cv2
import numpy as np

from .geometry import PADDING_GREY, Box, centre, similarity, size


def square_around(box: Box, margin: float) -> Box:
    """The whole-pixel square around `box` whose side is `margin` times the box's longer side."""
    side = max(2, round(margin * float(size(box).max())))
    top_left = np.round(centre(box) - side / 2)
    return np.concatenate([top_left, top_left + side])


def resized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing."""
    # Halving has a fast path in OpenCV, and leaves little for the slow general one.
    while pixels.shape[1] >= 4 * width and pixels.shape[0] >= 4 * height:
        pixels = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    method = cv2.INTER_AREA if width < pixels.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(pixels, (width, height), interpolation=method)


def cut(pixels: np.ndarray, square: Box, side: int) -> np.ndarray:
    """The content of a whole-pixel `square` at `side` pixels, grey where it leaves the picture."""
    corners = square.reshape(2, 2)
    inside = corners.clip(0, pixels.shape[1::-1])
    (x0, y0), (x1, y1) = inside.astype(int)
    (left, top), (right, bottom) = (
        np.round((inside - corners[0]) * side / size(square)).astype(int).tolist()
    )
    if right <= left or bottom <= top:
        return np.full((side, side, 3), PADDING_GREY[0], np.uint8)
    content = resized(pixels[y0:y1, x0:x1], right - left, bottom - top)
    borders = (top, side - bottom, left, side - right)
    return cv2.copyMakeBorder(content, *borders, cv2.BORDER_CONSTANT, value=PADDING_GREY)


def into_crop(square: Box, side: float) -> np.ndarray:
    """The matrix from a picture's pixels to those of `cut(pixels, square, side)`."""
    return similarity(square[:2], np.zeros(2), side / size(square)[0])


def levelled(
    pixels: np.ndarray, face: Box, lean_degrees: float, largest_face: float
) -> tuple[np.ndarray, np.ndarray]:
    """A face's surroundings, turned upright, and shrunk if the face exceeds `largest_face`.

    Returns the new pixels and the matrix from the picture to them.
    """
    square = square_around(face, 1.8)
    side = round(size(square)[0] * min(1.0, largest_face / size(face).max()))
    patch, middle = cut(pixels, square, side), np.full(2, side / 2)
    if lean_degrees:
        # OpenCV counts from pixel centres; half a pixel keeps quarter turns free of blur.
        turn = similarity(middle - 0.5, middle - 0.5, degrees=-lean_degrees)
        patch = cv2.warpAffine(
            patch, turn[:2], (side, side), flags=cv2.INTER_CUBIC, borderValue=PADDING_GREY
        )
    return patch, similarity(middle, middle, degrees=-lean_degrees) @ into_crop(square, side)
