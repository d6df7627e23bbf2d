"""Storing a model at half the size."""

import json
import shutil
from pathlib import Path
from typing import Any


def save_half(model: Any, folder: Path) -> None:
    """Write fp16 safetensors that load as fp32, since a CPU runs fp16 very slowly."""
    weights = {
        name: (weight.half() if weight.is_floating_point() else weight).contiguous()
        for name, weight in model.state_dict().items()
    }
    model.save_pretrained(folder, state_dict=weights)
    file = folder / "config.json"
    shutil.copymode(file, folder / "model.safetensors")  # It is written for its owner alone.
    settings = json.loads(file.read_text()) | {"dtype": "float32"}
    file.write_text(json.dumps(settings, indent=2, sort_keys=True) + "\n")
