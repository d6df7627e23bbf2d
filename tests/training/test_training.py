"""Tiny runs of the real training code."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import skimage.data
import torch
from PIL import Image, ImageEnhance, ImageOps
from safetensors.torch import load_file, save_file
from sklearn.metrics import roc_auc_score
from support import COMMAND, free_port, head, run

from fpdf_hf import DeepfakeDetector
from fpdf_hf.evaluation.protocols import judge, paper_setting
from fpdf_hf.evaluation.replica import compare, train_replica
from fpdf_hf.evaluation.run import evaluate
from fpdf_hf.models.geometry import centre
from fpdf_hf.models.reading import read_picture
from fpdf_hf.training.conditions import examine_rows
from fpdf_hf.training.corpus import BOX_COLUMNS
from fpdf_hf.training.detector_training import train_yolo
from fpdf_hf.training.folders import load_folder, with_boxes
from fpdf_hf.training.forgeries import Strangers
from fpdf_hf.training.recipe import Run, Settings
from fpdf_hf.training.scout_training import ScoutPictures, train_scout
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
        "--tuning-views",
        "64",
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

    moved = (
        trained.model.trunk.blocks[3].mlp.fc1.weight - detector.model.trunk.blocks[3].mlp.fc1.weight
    )
    assert 0 < moved.abs().max() < 1e-3, "the trunk is tuned, gently"
    tuned = load_file(tmp_path / "tuning" / "weights.safetensors")
    refitted = load_file(tmp_path / "refit" / "eye" / "weights.safetensors")["hidden.weight"]
    assert not refitted.equal(tuned["stages.eye_classifier.hidden.weight"])
    assert trained.model.stages["eye_classifier"].hidden.weight.equal(refitted.half().float())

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


def test_the_scout_learns_where_faces_are(labelled, tmp_path):
    pictures = ScoutPictures(labelled, labelled[labelled.kind == "no-face"], tmp_path, 1600, 0)
    scout = train_scout(pictures, tmp_path / "run", seed=0, device="cpu", bfloat16=False)
    fresh = torch.utils.data.default_collate([pictures[2000 + index] for index in range(16)])
    known = fresh["weights"] > 0
    assert roc_auc_score(fresh["labels"][known], scout(fresh["pixels"]).detach()[known]) > 0.9


def test_the_papers_setting_is_trained_and_set_beside_ours(folder, detector, tmp_path):
    rows = with_boxes(load_folder(folder, tmp_path), detector.locator)
    rows = rows.assign(source=rows.label.map({"real": "ffhq", "fake": "other"}))
    rows = rows.assign(generator=rows.label.map({"real": "", "fake": "stylegan2"}))
    replica = train_replica(detector, rows[::2], tmp_path / "replica")
    assert replica.model.stages["eye_classifier"].config.backbone == "resnet18"
    assert detector.model.stages["eye_classifier"].config.backbone == "shared"

    others, calibration = rows[1::6], detector.model.calibration
    judged = judge(others, examine_rows(detector, others, "clean"), calibration)
    table = compare(replica, {"clean": judged}, calibration)
    assert table["clean"]["ours, `fused`"] == paper_setting(judged)
    assert table["clean"]["ResNet-18s"]["count"] == len(others)
    assert table["nose alone"].keys() == {"ResNet-18s", "ours, `parts`"}


def test_a_stranger_lands_on_the_faces_own_parts(labelled, detector):
    strangers = Strangers(labelled[:1])
    tilted = np.array(head(400).rotate(12))
    own = {p.name: np.array(p.box_xyxy) for p in detector(tilted).faces[0].parts if p.box_xyxy}
    laid = strangers.aligned(own, tilted.shape, np.random.default_rng(0))
    for part in detector(laid).faces[0].parts:
        if part.name in ("left_eye", "right_eye", "nose", "mouth"):
            assert centre(np.array(part.box_xyxy)) == pytest.approx(centre(own[part.name]), abs=7)


def test_a_forgery_differs_from_its_source_only_where_it_is_forged(labelled, tmp_path):
    row, maker, pairs = next(labelled.itertuples()), ViewMaker(tmp_path, labelled), 0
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
