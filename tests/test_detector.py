"""The shipped weights, on public-domain pictures."""

import json
import os
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image, ImageFilter
from support import astronaut, crowd, encoded, head, run, used

from fpdf_hf import DeepfakeDetector
from fpdf_hf.covers import face_mask, put_on, sunglasses
from fpdf_hf.models.geometry import iou
from fpdf_hf.models.locating import MAX_FACES

EYES, LOWER = {"left_eye", "right_eye"}, {"nose", "mouth"}
# Read off the picture.
PLACES = {"right_eye": (203, 101), "left_eye": (247, 104), "nose": (224, 120), "mouth": (224, 146)}


def test_a_real_portrait(portrait_report, portrait_file):
    [face] = portrait_report.faces
    assert (portrait_report.verdict, portrait_report.source) == ("real", str(portrait_file))
    assert used(face) >= EYES | LOWER | {"face"}
    for part in face.parts:
        if part.name in PLACES:
            (x0, y0, x1, y1), (x, y) = part.box_xyxy, PLACES[part.name]
            assert x0 < x < x1 and y0 < y < y1
    assert json.loads(json.dumps(portrait_report.to_dict())) == portrait_report.to_dict()


def test_every_kind_of_input_and_a_list(detector, portrait_file, portrait_report):
    inputs = [
        str(portrait_file),
        portrait_file.read_bytes(),
        b"",
        astronaut(),
        np.asarray(astronaut()),
    ]
    reports = detector(inputs)
    assert (
        reports.pop(2).to_dict().items() >= {"verdict": None, "error": "The file is empty."}.items()
    )
    assert [report.faces for report in reports] == [portrait_report.faces] * 4
    assert detector([]) == []


@pytest.mark.parametrize("name", ["coffee", "rocket", "chelsea", "page", "brick"])
def test_no_face(detector, name):
    assert detector(Image.fromarray(getattr(skimage.data, name)())).verdict == "no_face"


@pytest.mark.parametrize("size", [(1, 1), (3, 5000), (5000, 2)])
def test_odd_shapes(detector, size):
    assert detector(Image.new("RGB", size)).verdict == "no_face"


@pytest.mark.parametrize(
    ("cover", "hidden", "seen"), [(face_mask, LOWER, EYES), (sunglasses, EYES, LOWER)]
)
def test_covered_parts_do_not_vote(detector, portrait_report, cover, hidden, seen):
    pixels = np.array(astronaut())
    boxes = {p.name: np.array(p.box_xyxy) for p in portrait_report.faces[0].parts if p.box_xyxy}
    put_on(pixels, cover(), boxes)
    [face] = detector(pixels).faces
    assert used(face) >= seen and not used(face) & hidden
    assert face.verdict != "fake"


@pytest.mark.parametrize("degrees", [35, 90, 180, 270])
def test_tilted_and_sideways_photos(detector, degrees):
    report = detector(astronaut().rotate(degrees, Image.Resampling.BICUBIC, expand=True))
    assert used(report.faces[0]) >= EYES | LOWER
    assert report.verdict == "real"


def test_a_tight_crop(detector):
    assert used(detector(astronaut().crop((178, 74, 272, 172))).faces[0]) >= EYES | LOWER


def test_a_portrait_in_a_screenshot(detector, portrait_report):
    screen = Image.new("RGB", (1170, 2532), "white")
    screen.paste(astronaut(), (300, 900))
    report = detector(encoded(screen))
    expected = np.add(portrait_report.faces[0].box_xyxy, (300, 900, 300, 900))
    assert iou(np.array(report.faces[0].box_xyxy), expected) > 0.85
    assert report.verdict == portrait_report.verdict


def test_faces_of_48_pixels_in_a_large_photo_come_after_the_larger_one(detector):
    photo = Image.fromarray(skimage.data.coffee()).resize((4000, 3000))
    for place in ((10, 10), (3040, 1500), (3900, 2900)):
        photo.paste(head(86), place)
    photo.paste(head(1800), (500, 500))
    heights = [face.box_xyxy[3] - face.box_xyxy[1] for face in detector(photo).faces]
    assert len(heights) == 4 and heights[0] > 900 and max(heights[1:]) < 56


def test_a_group_of_30_real_people(detector):
    report = detector(crowd(6, 5))
    assert (len(report.faces), report.verdict, report.faces_left_out) == (30, "real", 0)


def test_faces_past_the_limit_are_counted(detector):
    report = detector(crowd(10, 7, side=128))
    assert (len(report.faces), report.faces_left_out) == (MAX_FACES, 70 - MAX_FACES)


@pytest.mark.parametrize(
    ("picture", "reason"),
    [(head(56), "too_small"), (head(512).filter(ImageFilter.GaussianBlur(9)), "too_blurred")],
)
def test_too_little_evidence_is_uncertain(detector, picture, reason):
    report = detector(picture)
    assert (report.verdict, report.fake_probability, report.faces[0].reason) == (
        "uncertain",
        None,
        reason,
    )


def test_the_threshold_selects_parts(detector, portrait_file):
    [face] = detector(portrait_file, threshold=0.99).faces
    assert {part.reason for part in face.parts[1:]} == {"not_visible"}


def test_it_can_be_pickled(detector, portrait_file, portrait_report):
    assert pickle.loads(pickle.dumps(detector))([portrait_file]) == [portrait_report]


def test_plain_torch_agrees_and_gives_the_reference_scores(portrait_file, portrait_report):
    plain = DeepfakeDetector.from_pretrained(device="cpu", accelerate=False)
    [face] = next(plain.examine([portrait_file])).faces
    # These belong to the shipped checkpoint; they catch a drift in reading or cropping.
    scores = [
        logits[name]
        for logits in (face.part_logits, face.organ_logits)
        for name in ("face", "nose", "mouth")
    ]
    assert scores == pytest.approx([-1.37, -1.58, -5.41, -2.02, -2.19, -0.07], abs=0.3)
    report = plain(portrait_file)
    assert report.verdict == portrait_report.verdict
    assert report.fake_probability == pytest.approx(portrait_report.fake_probability, abs=0.03)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees(portrait_file, portrait_report):
    reports = DeepfakeDetector.from_pretrained(device="cuda")([portrait_file] * 40)
    assert {report.verdict for report in reports} == {portrait_report.verdict}


def test_a_damaged_cache_is_rebuilt(portrait_file, portrait_report):
    graphs = list(Path(os.environ["FPDF_HF_CACHE"]).rglob("*.onnx"))
    assert graphs
    for file in graphs:
        file.write_bytes(file.read_bytes()[:-100] + bytes(100))
    # Two at once, so that both threads meet the missing graphs.
    reports = DeepfakeDetector.from_pretrained(device="cpu")([portrait_file] * 2)
    assert reports == [portrait_report] * 2


def test_a_replaced_stage_votes_and_is_saved(detector, portrait_file, tmp_path):
    alarmist = detector.model.standalone("mouth_classifier")
    alarmist.classifier.bias.data[1] += 100
    changed = DeepfakeDetector.from_pretrained(device="cpu", mouth_classifier=alarmist)
    changed.save_pretrained(tmp_path)
    report = changed(portrait_file)
    assert report.faces[0].suspect_parts == ["mouth"]
    assert DeepfakeDetector.from_pretrained(tmp_path, device="cpu")(portrait_file) == report
    with pytest.raises(ValueError, match="judges the mouth"):
        changed.model.replace_stage("eye_classifier", alarmist)


def test_importing_and_analysing_leave_the_process_and_the_network_alone(portrait_file, tmp_path):
    script = f"""
import sys, torch, logging
from PIL import Image
state = lambda: (Image.open, Image.MAX_IMAGE_PIXELS, torch.get_num_threads(), torch.save,
                 list(logging.root.handlers))
before, calls = state(), []
sys.addaudithook(lambda event, arguments: calls.append((event, arguments))
                 if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname")
                 or event == "subprocess.Popen" and "install" in str(arguments[1]) else None)
from fpdf_hf import DeepfakeDetector
assert DeepfakeDetector.from_pretrained()([{str(portrait_file)!r}, b"junk"])[0].faces
assert state() == before and not calls, calls
"""
    fresh = {"FPDF_HF_CACHE": str(tmp_path), "YOLO_CONFIG_DIR": str(tmp_path)}
    assert run(sys.executable, "-c", script, env=fresh).stdout == ""
