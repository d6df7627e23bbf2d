import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms
from support import astronaut, encoded

from fpdf_hf.models.reading import MAX_BYTES, UnreadablePictureError, read_picture

PHOTO = astronaut().crop((0, 0, 512, 400))
GREY = PHOTO.convert("L")
# How a camera stores a picture that EXIF orientation n turns upright.
STORED_AS = {1: None, 2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE",
             6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}  # fmt: skip


def heic(image):
    buffer = io.BytesIO()
    pillow_heif.from_pillow(image).save(buffer, quality=90)
    return buffer.getvalue()


def with_swapped_primaries():
    """The photo with red and blue swapped, and a colour profile that says so."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")
    profile = profile.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    return encoded(Image.merge("RGB", PHOTO.split()[::-1]), icc_profile=profile)


FORMS = {
    "progressive JPEG": lambda: encoded(PHOTO, "JPEG", quality=95, progressive=True),
    "CMYK JPEG": lambda: encoded(PHOTO.convert("CMYK"), "JPEG", quality=95),
    "multi-picture JPEG": lambda: encoded(
        PHOTO, "MPO", quality=95, save_all=True, append_images=[GREY]
    ),
    "JPEG with a trailer": lambda: encoded(PHOTO, "JPEG", quality=95) + b"motion photo" * 99,
    "broken profile": lambda: encoded(PHOTO, icc_profile=b"nonsense"),
    "broken EXIF": lambda: encoded(PHOTO, "JPEG", quality=95, exif=b"Exif\0\0nonsense"),
    "other primaries": with_swapped_primaries,
    "alpha PNG": lambda: encoded(PHOTO.convert("RGBA")),
    "palette PNG": lambda: encoded(PHOTO.quantize()),
    "WebP": lambda: encoded(PHOTO, "WEBP", quality=95),
    "AVIF": lambda: encoded(PHOTO, "AVIF", quality=90, speed=10),
    "HEIC": lambda: heic(PHOTO),
    "GIF": lambda: encoded(PHOTO, "GIF"),
    "TIFF": lambda: encoded(PHOTO, "TIFF", compression="tiff_lzw"),
    "BMP": lambda: encoded(PHOTO, "BMP"),
    "PIL image": lambda: PHOTO,
    "strided array": lambda: np.asfortranarray(PHOTO),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_pixels_and_verdict(form, detector):
    picture = FORMS[form]()
    assert np.abs(read_picture(picture) - np.asarray(PHOTO, float)).mean() < 4
    assert detector(picture).verdict == detector(PHOTO).verdict


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_not_clipped(format):
    deep = Image.fromarray(np.asarray(GREY, np.uint16) * 257)
    assert np.array_equal(read_picture(encoded(deep, format)), GREY.convert("RGB"))


@pytest.mark.parametrize("size", [(1, 1), (700, 1001), (200_000, 3), (2, 70_000)])
def test_pictures_of_many_strips_come_back_whole(size):
    pixels = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    assert np.array_equal(read_picture(Image.fromarray(pixels)), pixels)


def test_transparency_lies_on_white():
    assert (read_picture(encoded(Image.new("RGBA", (4, 4), (9, 9, 9, 0)))) == 255).all()


@pytest.mark.parametrize("orientation", STORED_AS)
@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP"])
def test_exif_orientations(orientation, format, monkeypatch):
    # Several strips, of which the last is shorter.
    monkeypatch.setattr("fpdf_hf.models.reading._STRIP_PIXELS", 250)
    photo = PHOTO.resize((40, 30))
    stored = photo.transpose(Image.Transpose[turn]) if (turn := STORED_AS[orientation]) else photo
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(stored, format, exif=exif, lossless=True)
    opened = Image.open(io.BytesIO(content))
    for picture in (content, opened, opened):
        assert np.array_equal(read_picture(picture), photo)


def png_claiming(width, height):
    header = b"IHDR" + struct.pack(">II", width, height) + bytes([8, 2, 0, 0, 0])
    content = encoded(Image.new("RGB", (1, 1)))
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b"<svg xmlns='http://www.w3.org/2000/svg'/>", "not a JPEG"),
        (lambda: b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a JPEG"),
        (lambda: encoded(PHOTO, "JPEG")[:9000], "cut off"),
        (lambda: encoded(PHOTO)[:9000], "cut off"),
        (lambda: bytes(MAX_BYTES + 1), "larger than 100 MB"),
        (lambda: png_claiming(12_000, 12_000), "megapixels"),
        (lambda: png_claiming(90_000, 90_000), "megapixels"),
        (lambda: "no such file.jpg", "No such file"),
        (lambda: np.zeros((3, 9, 9), np.float32), "uint8 RGB"),
    ],
)
def test_refusals_name_their_cause(picture, cause):
    with pytest.raises(UnreadablePictureError, match=cause):
        read_picture(picture())


def test_a_108_megapixel_photo_passes():
    assert read_picture(encoded(Image.new("L", (12_000, 9000)), "JPEG")).shape == (9000, 12_000, 3)


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP"]), st.data())
def test_damage_gives_pixels_or_a_message(format, data):
    content = bytearray(encoded(PHOTO.resize((24, 16)), format))
    for place in data.draw(st.lists(st.integers(0, len(content) - 1), max_size=4)):
        content[place] ^= data.draw(st.integers(1, 255))
    try:
        pixels = read_picture(bytes(content[: data.draw(st.integers(1, 2 * len(content)))]))
    except UnreadablePictureError as error:
        assert str(error).endswith(".")
    else:
        assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)
