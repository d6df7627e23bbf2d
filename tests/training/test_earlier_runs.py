"""A training run that an earlier release began can go on."""

import numpy as np
import torch
from safetensors.numpy import save_file

from fpdf_hf.models.geometry import PART_NAMES
from fpdf_hf.training.shards import StoredViews, strata
from fpdf_hf.training.tuning import Judges


def test_shards_without_brightness_keep_their_strata(tmp_path):
    columns = {name: np.array([0, 0]) for name in ("row", "label", "recipe")} | {
        "detail": np.array([100.0, 500.0]),
        "covered": np.array([False, True]),
        "tight": np.array([True, False]),
        "measures": np.zeros((2, len(PART_NAMES), 3), np.float32),
        "part_labels": np.zeros((2, len(PART_NAMES)), np.int8),
        "cell_labels": np.zeros((2, 4), np.int8),
        "parts": np.zeros((2, 1), np.float16),
    }
    save_file(columns, tmp_path / "00000.safetensors")
    assert strata(StoredViews([tmp_path / "00000.safetensors"]).table).tolist() == [5, 22]


def test_a_tuning_checkpoint_without_brightness_keeps_its_odds(detector):
    judges, counts = Judges(detector.model.trunk, {}), torch.arange(1.0, 49).reshape(24, 2)
    judges.load_state_dict(judges.state_dict() | {"counts": counts})
    for shade in judges.counts.split(24):
        torch.testing.assert_close(shade.log().diff(), counts.log().diff())
