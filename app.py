"""The demo, on a Space or on your own computer: `uv run app.py`."""

from pathlib import Path

import spaces  # noqa: F401  # ZeroGPU needs it before anything touches CUDA.

from fpdf_hf import DeepfakeDetector
from fpdf_hf.demo.server import serve
from fpdf_hf.hub.wiring import wired_model

if __name__ == "__main__":
    serve(DeepfakeDetector.from_pretrained(**wired_model(Path(__file__).parent)))
