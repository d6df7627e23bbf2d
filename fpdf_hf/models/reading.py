"""The one reader of pictures: any input in, upright sRGB pixels out."""

import io
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from .quiet import ignoring

Picture: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

MAX_BYTES = 100_000_000
MAX_PIXELS = 130_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".gif", ".tif", ".tiff", ".bmp"}
    | {".avif", ".heic", ".heif", ".hif"}
)
_STRIP_PIXELS, _STRIP_THREADS = 2**17, 4
# By EXIF orientation: the turn, whether upright rows are stored as columns, and last first.
_ORIENTATIONS = {
    2: (Image.Transpose.FLIP_LEFT_RIGHT, False, False),
    3: (Image.Transpose.ROTATE_180, False, True),
    4: (Image.Transpose.FLIP_TOP_BOTTOM, False, True),
    5: (Image.Transpose.TRANSPOSE, True, False),
    6: (Image.Transpose.ROTATE_270, True, False),
    7: (Image.Transpose.TRANSVERSE, True, True),
    8: (Image.Transpose.ROTATE_90, True, True),
}
_TOO_MANY_PIXELS = f"The picture has more than {MAX_PIXELS // 10**6} megapixels."


class UnreadablePictureError(ValueError):
    """The input is no usable picture; the message names the cause in one sentence."""


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """Return a file's content, but never more than it takes to see that it is too large."""
    try:
        with Path(path).open("rb") as file:
            return file.read(min(os.fstat(file.fileno()).st_size or MAX_BYTES, MAX_BYTES) + 1)
    except OSError as error:
        raise UnreadablePictureError(f"The file cannot be opened: {error.strerror}.") from error


def read_picture(picture: Picture) -> np.ndarray:
    """Decode a path, file content, PIL image or RGB array to `(height, width, 3)` uint8 RGB.

    EXIF rotation and colour profiles are applied, and transparency is laid on white.
    """
    return read_with_xmp(picture)[0]


def read_with_xmp(picture: Picture) -> tuple[np.ndarray, bytes]:
    """Like `read_picture`, with the picture's XMP metadata beside the pixels."""
    if isinstance(picture, np.ndarray):
        return _checked_array(picture), b""
    if isinstance(picture, str | os.PathLike):
        picture = read_bytes(picture)
    if not isinstance(picture, bytes | Image.Image):
        raise TypeError(f"Expected a path, bytes, a PIL image or an array, not {type(picture)}.")
    try:
        image = _open(picture) if isinstance(picture, bytes) else picture
        if image.width * image.height > MAX_PIXELS:
            raise UnreadablePictureError(_TOO_MANY_PIXELS)
        image.load()
        xmp = image.info.get("xmp") or b""
        pixels = _checked_array(_upright_srgb(image))
        return pixels, xmp.encode() if isinstance(xmp, str) else xmp
    except UnreadablePictureError:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadablePictureError(_TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        raise UnreadablePictureError(
            "The file is not a JPEG, PNG, WebP, HEIC, AVIF, GIF, TIFF or BMP picture, "
            "or its start is damaged."
        ) from error
    except Exception as error:  # Pillow's decoders share no error type.
        raise UnreadablePictureError("The picture is cut off or damaged.") from error


def _open(content: bytes) -> Image.Image:
    if not content:
        raise UnreadablePictureError("The file is empty.")
    if len(content) > MAX_BYTES:
        raise UnreadablePictureError(f"The file is larger than {MAX_BYTES // 10**6} MB.")
    with ignoring(Image.DecompressionBombWarning):
        try:
            return Image.open(io.BytesIO(content), formats=FORMATS[:-1])
        except UnidentifiedImageError:
            # Registered only when needed, so that importing the package leaves Pillow alone.
            try:
                from pillow_heif import register_heif_opener
            except ImportError:
                raise UnreadablePictureError(
                    "The file is no picture, or a HEIC picture, which needs pillow-heif."
                ) from None
            register_heif_opener()
            return Image.open(io.BytesIO(content), formats=FORMATS[-1:])


def _upright_srgb(image: Image.Image) -> np.ndarray:
    profile = image.info.get("icc_profile")
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    turn, on_side, from_end = _ORIENTATIONS.get(orientation, (None, False, False))
    if image.mode.startswith("I") or image.mode == "F":
        values = np.asarray(image, dtype=np.float32)
        white = next((level for level in (1, 255) if values.max() <= level), 65535)
        image = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    if image.mode not in ("RGB", "CMYK", "L"):
        image = image.convert("RGB")
    transform = _srgb_transform(profile, image.mode) if profile else None
    height, width = image.size if on_side else image.size[::-1]
    pixels = np.empty((height, width, 3), np.uint8)
    rows = _STRIP_PIXELS // max(1, width) + 1

    def fill(top: int) -> None:
        bottom = min(top + rows, height)
        start, end = (height - bottom, height - top) if from_end else (top, bottom)
        strip = image.crop((start, 0, end, width) if on_side else (0, start, width, end))
        strip = strip if turn is None else strip.transpose(turn)
        if transform or strip.mode != "RGB":
            strip = transform.apply(strip) if transform else strip.convert("RGB")
        # Pillow holds four bytes a pixel, and OpenCV drops the fourth much faster than it does.
        padded = np.frombuffer(strip.tobytes("raw", "RGBX"), np.uint8).reshape(strip.height, -1, 4)
        cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB, pixels[top : top + rows])

    # A strip turns within the processor's cache, and several convert their colours at once.
    with ThreadPoolExecutor(_STRIP_THREADS) as pool:
        list(pool.map(fill, range(0, height, rows)))
    return pixels


def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    # Viewers ignore a broken profile too.
    with suppress(ImageCms.PyCMSError, OSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if not ImageCms.getProfileDescription(source).startswith("sRGB"):
            return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    return None


def _checked_array(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3 or not pixels.size:
        raise UnreadablePictureError(
            f"Pixels must be uint8 RGB of shape (height, width, 3), not {pixels.dtype} "
            f"of shape {pixels.shape}."
        )
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise UnreadablePictureError(_TOO_MANY_PIXELS)
    return np.ascontiguousarray(pixels)
