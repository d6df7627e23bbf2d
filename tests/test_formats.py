"""Checkpoints as earlier releases stored them."""

import hashlib
import json
import shutil

from safetensors.torch import load_file, save_file
from support import ROOT, head

from fpdf_hf import DeepfakeDetector
from fpdf_hf.detector import SHIPPED_WEIGHTS

# Of the names and shapes of the weights that release 0.1.0 shipped.
FORMAT_1_LAYOUT = "de047969567e0533"


def test_format_1_opens_whole_and_finds_small_faces_without_a_scout(tmp_path):
    weights = load_file(SHIPPED_WEIGHTS / "model.safetensors")
    weights = {name: weight for name, weight in weights.items() if ".scout." not in name}
    layout = sorted((name, list(weight.shape)) for name, weight in weights.items())
    assert hashlib.sha256(repr(layout).encode()).hexdigest()[:16] == FORMAT_1_LAYOUT
    save_file(weights, tmp_path / "model.safetensors", {"format": "pt"})
    config = shutil.copy(ROOT / "tests" / "data" / "format_1_config.json", tmp_path / "config.json")

    detector = DeepfakeDetector.from_pretrained(tmp_path, device="cpu")
    assert detector.model.config.calibration == json.loads(config.read_text())["calibration"]
    photo = head(1).resize((3000, 2000))
    photo.paste(head(100), (2000, 900))
    [face] = detector(photo).faces
    assert 2000 < face.box_xyxy[0] < face.box_xyxy[2] < 2100
