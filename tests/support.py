"""Pictures, stand-in evidence and processes that several tests use."""

import io
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

from fpdf_hf.models.evidence import FaceEvidence
from fpdf_hf.models.geometry import PART_NAMES, kind_of
from fpdf_hf.models.measuring import Sighting
from fpdf_hf.models.organs import ORGAN_NAMES

ROOT = Path(__file__).parents[1]
SAMPLE = Path(os.environ.get("FPDF_HF_SAMPLE", ROOT.parent / "shared" / "corpus" / "sample"))
needs_sample = pytest.mark.skipif(not SAMPLE.is_dir(), reason="needs the corpus sample")
COMMAND = str(Path(sys.executable).with_name("fpdf-hf"))


def astronaut():
    """NASA's public-domain portrait of Eileen Collins, 512 px square."""
    return Image.fromarray(skimage.data.astronaut())


def head(side=256):
    return astronaut().crop((128, 16, 320, 208)).resize((side, side), Image.Resampling.LANCZOS)


def crowd(columns, rows=1, side=192):
    return Image.fromarray(np.tile(head(side), (rows, columns, 1)))


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def used(face):
    return {part.name for part in face.parts if part.used}


def face_evidence(odds=0.0, without=(), side=100, sharpness=0.4, **part_odds):
    """A face whose parts all have log odds `odds`, but for those named in `part_odds`."""
    names = [name for name in PART_NAMES if name not in without]
    own = {name: part_odds.get(name, odds) for name in names}
    box = np.array([0, 0, side, side])
    return FaceEvidence(
        sightings={name: Sighting(name, box, 0.9, sharpness) for name in names},
        part_logits={n: x for n, x in own.items() if kind_of(n) not in ("ear", "eyebrow")},
        organ_logits={name: own.get(name, 0.0) for name in ORGAN_NAMES},
        organ_votes={n: np.array([0, own.get(n, 0) / 9, -9, -9, -9, -9, -9]) for n in ORGAN_NAMES},
        cell_logits=np.zeros(100),
        cell_boxes=np.zeros((100, 4)),
        crop_to_picture=np.eye(3),
    )


def run(*command, env=None, code=0, **options):
    done = subprocess.run(
        list(map(str, command)),
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )
    assert done.returncode == code, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(*command, env=None, cwd=None):
    """Run a Gradio app on a free loopback port, and yield its address."""
    port = free_port()
    environment = {**os.environ, "GRADIO_SERVER_PORT": str(port), **(env or {})}
    with subprocess.Popen(list(map(str, command)), env=environment, cwd=cwd) as server:
        try:
            for _ in range(900):
                assert server.poll() is None, "The server stopped."
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def without_our_package(folder):
    """An environment whose Python cannot import the installed `fpdf_hf`, only one beside it."""
    (folder / "sitecustomize.py").write_text(
        f"import sys\nsys.path[:] = [p for p in sys.path if p != {str(ROOT)!r}]\n"
    )
    return {"PYTHONPATH": str(folder), "HF_MODULES_CACHE": str(folder / "modules")}
