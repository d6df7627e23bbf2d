import json

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoModelForImageClassification

from fpdf_hf import CheckpointError, OrganTransformer, PartClassifier
from fpdf_hf.models.configuration_fpdf import (
    CLASSIFIED_KINDS,
    OrganTransformerConfig,
    PartClassifierConfig,
)
from fpdf_hf.models.modeling_base import focal_loss
from fpdf_hf.models.organs import CELL_ORGANS, ORGAN_NAMES, pool_cells

TINY = {"trunk_width": 12, "trunk_heads": 2, "trunk_depth": 2, "hidden_size": 12}
CONFIGS = [
    *(PartClassifierConfig(part=part, **TINY) for part in CLASSIFIED_KINDS),
    PartClassifierConfig(backbone="resnet18", focal_gamma=2.0),
    OrganTransformerConfig(**TINY),
]


@pytest.mark.parametrize(
    "config", CONFIGS, ids=lambda c: f"{getattr(c, 'part', 'organs')}-{c.backbone}"
)
def test_labels_give_a_loss_and_saving_round_trips(config, tmp_path):
    model = AutoModelForImageClassification.from_config(config)
    side = getattr(config, "crop_side", 224)
    pixels = torch.randn(2, 3, side, side)
    model(pixels, labels=torch.tensor([0, 1])).loss.backward()
    assert next(model.backbone.parameters()).grad is not None
    model.eval().save_pretrained(tmp_path)
    again = AutoModel.from_pretrained(tmp_path)
    assert again.config.id2label == {0: "real", 1: "fake"}
    assert torch.equal(again(pixels).logits, model(pixels).logits)
    assert again.to(torch.bfloat16)(pixels).logits.shape == (2, 2)


def test_focal_loss_discounts_easy_examples():
    logits, labels = torch.tensor([[0.1, 0.9], [0.5, 0.5]]).log(), torch.tensor([1, -100])
    assert focal_loss(logits, labels) == pytest.approx(0.10536, abs=1e-4)
    assert focal_loss(logits, labels, gamma=2) == pytest.approx(0.01 * 0.10536, abs=1e-6)


@pytest.mark.parametrize("organ", range(len(ORGAN_NAMES)), ids=ORGAN_NAMES)
@pytest.mark.parametrize("value", [50.0, float("nan")])
@torch.no_grad()
def test_a_hidden_organs_features_cannot_change_the_output(organ, value):
    model = OrganTransformer(OrganTransformerConfig(**TINY)).eval()
    features, weights = torch.randn(1, len(CELL_ORGANS), 12), torch.ones(1, len(ORGAN_NAMES))
    changed = features.masked_fill((torch.tensor(CELL_ORGANS) == organ)[:, None], value)

    def same():
        return torch.equal(
            *(model(features=f, organ_weights=weights).logits for f in (features, changed))
        )

    assert not same()
    weights[0, organ] = 0
    assert same()


def test_cells_read_the_patches_inside_their_organ():
    patches = torch.zeros(1, 16, 16, 1)
    patches[:, :8, 8:] = 1
    boxes = torch.tensor([0.1, 0.6, 0.4, 0.9]).repeat(1, len(ORGAN_NAMES), 1)
    boxes[0, 3] = torch.tensor([0.6, 0.1, 0.9, 0.4])
    cells = pool_cells(patches.flatten(1, 2), boxes, 16)[0, :, 0]
    assert cells.tolist() == pytest.approx([float(organ == 3) for organ in CELL_ORGANS])


def newer(folder):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 99}))


def cut_off(folder):
    file = folder / "model.safetensors"
    file.write_bytes(file.read_bytes()[:5000])


def rewritten(change):
    def damage(folder):
        weights = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items()}
        change(weights)
        save_file(weights, folder / "model.safetensors", {"format": "pt"})

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (newer, "Upgrade"),
        (cut_off, "damaged"),
        (rewritten(lambda weights: weights.pop("hidden.weight")), "hidden.weight"),
        (rewritten(lambda weights: weights["hidden.bias"].fill_(torch.nan)), "hidden.bias"),
        (rewritten(lambda weights: weights.update({"hidden.bias": torch.zeros(3)})), "hidden.bias"),
    ],
)
def test_a_bad_checkpoint_is_refused(damage, message, tmp_path):
    PartClassifier(PartClassifierConfig(**TINY)).save_pretrained(tmp_path)
    damage(tmp_path)
    with pytest.raises(CheckpointError, match=message):
        AutoModel.from_pretrained(tmp_path)
