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
from PIL import Image

COMMAND = str(Path(sys.executable).with_name("fpdf-hf"))


def portrait(width, height=None):
    """The astronaut's head and shoulders, with a camera's grain so that it decodes as slowly."""
    height = height or width
    image = Image.fromarray(skimage.data.astronaut()).crop((80, 0, 368, 288 * height // width))
    pixels = np.array(image.resize((width, height), Image.Resampling.BICUBIC)).clip(0, 247)
    return pixels + np.random.default_rng(0).integers(0, 8, (height, width, 1), np.uint8)


def jpeg(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=92)
    return buffer.getvalue()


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
