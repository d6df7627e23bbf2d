"""What the benchmarks share: pictures made from a library's portrait, and a running demo."""

import io
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import skimage.data
from PIL import ExifTags, Image, ImageCms

COMMAND = str(Path(sys.executable).with_name("fpdf-hf"))


def portrait(width, height=None):
    """The astronaut's head and shoulders, with a camera's grain so that it decodes as slowly."""
    height = height or width
    image = Image.fromarray(skimage.data.astronaut()).crop((80, 0, 368, 288 * height // width))
    pixels = np.array(image.resize((width, height), Image.Resampling.BICUBIC)).clip(0, 247)
    return pixels + np.random.default_rng(0).integers(0, 8, (height, width, 1), np.uint8)


def cluttered(width, height):
    """A workshop with a portrait in it."""
    workshop = Image.fromarray(skimage.data.stereo_motorcycle()[0])
    pixels = np.array(workshop.resize((width, height), Image.Resampling.BICUBIC)).clip(0, 247)
    pixels += np.random.default_rng(0).integers(0, 8, (height, width, 1), np.uint8)
    pixels[: height // 3, : height // 3] = portrait(height // 3)
    return pixels


def jpeg(pixels, **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=92, **options)
    return buffer.getvalue()


def sideways_jpeg(pixels):
    """Stored on its side, with a colour profile that the reader must apply."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace("sRGB".encode("utf-16-be"), "Wide".encode("utf-16-be"))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return jpeg(np.rot90(pixels), icc_profile=profile, exif=exif)


@contextmanager
def demo():
    """Yield the address and the process of a demo on a free loopback port."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with subprocess.Popen([COMMAND, "demo", "--port", str(port)], stdout=sys.stderr) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}", server
        finally:
            server.terminate()
