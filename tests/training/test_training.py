"""Tiny runs of the real training code."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import skimage.data
from PIL import Image, ImageEnhance, ImageOps
from safetensors.torch import save_file
from support import COMMAND, free_port, head, run

from fpdf_hf import DeepfakeDetector
from fpdf_hf.evaluation.run import evaluate
from fpdf_hf.models.reading import read_picture
from fpdf_hf.training.corpus import BOX_COLUMNS
from fpdf_hf.training.detector_training import train_yolo
from fpdf_hf.training.recipe import Run, Settings
from fpdf_hf.training.views import FORGED_ABOVE, ViewMaker


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Real portraits, and "fakes" that are posterised: easy enough to learn in seconds."""
    root = tmp_path_factory.mktemp("own")
    for label, subfolder in (("real", "real"), ("fake", "fake/diffusion")):
        (root / subfolder).mkdir(parents=True)
        for index in range(30):
            image = ImageEnhance.Brightness(head(256 + 4 * index)).enhance(0.8 + index / 100)
            (image if label == "real" else ImageOps.posterize(image, 3)).save(
                root / subfolder / f"{index}.png"
            )
    return root


@pytest.fixture(scope="module")
def labelled(detector, tmp_path_factory):
    """A catalogue of one face and one picture without people."""
    folder = tmp_path_factory.mktemp("labelled")
    head().save(folder / "face.png")
    Image.fromarray(skimage.data.coffee()).save(folder / "coffee.png")
    boxes = {p.name: " ".join(map(str, p.box_xyxy or ())) for p in detector(head()).faces[0].parts}
    face = {"file": str(folder / "face.png"), "kind": "real", "head": boxes["face"], "blob": "ab"}
    face |= {name: boxes[name] for name in BOX_COLUMNS} | {"other_faces": "0"}
    scenery = {"file": str(folder / "coffee.png"), "kind": "no-face", "split": "train"}
    rows = pd.DataFrame([face | {"split": "train"}, face | {"split": "val"}, scenery]).fillna("")
    return rows.assign(occlusion="", mask_file="", edited_parts="")


def test_two_processes_train_a_model_that_learns(folder, detector, tmp_path):
    # The shipped trunk stands where a run keeps the downloaded one.
    save_file(detector.model.trunk.state_dict(), tmp_path / "trunk.safetensors")
    options = [
        "train",
        "--cpu",
        "--folder",
        folder,
        "--out",
        tmp_path,
        "--views",
        "200",
        "--renders",
        "0",
    ]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--no-python",
    ]
    address = ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    run(
        *torchrun,
        *address,
        COMMAND,
        *options,
        env={"HF_HUB_OFFLINE": "1", "GLOO_SOCKET_IFNAME": "lo"},
    )

    trained = DeepfakeDetector.from_pretrained(tmp_path / "model", device="cpu")
    results = evaluate(trained, tmp_path / "results", tmp_path, folder, None)
    assert results["auc"]["clean"]["test diffusion"]["value"] > 0.95
    assert results["auc"]["clean"]["test diffusion"]["count"] < 20, (
        "only the test split is measured"
    )

    settings = json.loads((tmp_path / "settings.json").read_text())
    with pytest.raises(ValueError, match="seed=0"):
        Run(Settings(**settings | {"seed": 1}), tmp_path, tmp_path, cpu=True)
    resumed = Run(Settings(**settings), tmp_path, tmp_path, cpu=True)
    assert resumed.part_classifier("eye").config.part == "eye"
    assert "trunk_views" not in vars(resumed), "a finished step is not repeated"


def test_the_part_detector_learns_and_a_finished_run_is_not_repeated(labelled, tmp_path):
    options = {"epochs": 3, "epoch_pictures": 128, "seed": 0, "device": "cpu", "bfloat16": False}
    first = train_yolo(labelled, tmp_path, tmp_path / "run", **options)
    losses = pd.read_csv(tmp_path / "run" / "results.csv")["train/cls_loss"]
    assert losses.iloc[-1] < 0.8 * losses.iloc[0]
    again = train_yolo(labelled[:0], tmp_path, tmp_path / "run", **options)
    assert all(a.equal(b) for a, b in zip(first.parameters(), again.parameters(), strict=True))


def test_a_forgery_differs_from_its_source_only_where_it_is_forged(labelled, tmp_path):
    row, maker, pairs = next(labelled.itertuples()), ViewMaker(tmp_path), 0
    for seed in range(25):
        source, *forgeries = maker.views(row, read_picture(row.file), [seed], forge=True)
        for forgery in forgeries:
            pairs += 1
            change = np.abs(forgery.pixels.astype(int) - source.pixels).mean(axis=2)
            assert (source.kind, forgery.detail, forgery.covered) == (
                "real",
                source.detail,
                source.covered,
            )
            assert (
                change[forgery.forged > FORGED_ABOVE].mean()
                > 3 * change[forgery.forged == 0].mean()
            )
    assert pairs > 15
