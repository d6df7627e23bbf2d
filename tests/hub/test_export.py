import json
import re
import shutil
import sys

import pytest
import torch
from huggingface_hub import ModelCard, SpaceCard
from PIL import ImageOps
from support import ROOT, astronaut, head, run, without_our_package
from transformers import AutoImageProcessor, AutoModel, pipeline

from fpdf_hf.hub.export import SPACE, WHOLE, export
from fpdf_hf.models.configuration_fpdf import CLASSIFIED_KINDS
from fpdf_hf.models.measuring import measure
from fpdf_hf.models.reading import read_picture

WITH_YOLO = (WHOLE, "fpdf-hf-part-detector")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    export(folder)
    astronaut().save(folder / "photo.jpg", quality=95)
    astronaut().crop((160, 58, 290, 188)).save(folder / "crop.jpg", quality=95)
    return folder


def models(exported):
    return sorted(folder for folder in exported.iterdir() if (folder / "config.json").exists())


def python_blocks(file):
    return re.findall(r"```python\n(.*?)```", file.read_text(), re.DOTALL)


def test_each_repository_holds_our_own_code_a_card_and_no_pickle(exported):
    assert len(models(exported)) == 8
    for folder in models(exported):
        assert {file.suffix for file in folder.iterdir()} == {
            ".py",
            ".json",
            ".md",
            ".safetensors",
            "",
        }
        for file in folder.glob("*.py"):
            assert file.read_bytes() == (ROOT / "fpdf_hf" / "models" / file.name).read_bytes()
        card = ModelCard.load(folder / "README.md")
        assert card.data.eval_results and "non-commercial research" in card.text
    space = SpaceCard.load(exported / SPACE / "README.md").data
    assert (space.sdk, space.python_version) == ("gradio", "3.12.12") and len(
        space.short_description
    ) <= 60


def test_export_overwrites_nothing(exported):
    with pytest.raises(FileExistsError):
        export(exported)


@pytest.mark.parametrize("yolo", [False, True])
def test_the_cards_snippets_run_without_our_package(exported, detector, tmp_path, yolo):
    absent = ["onnxruntime", "gradio"] + ["ultralytics", "cv2", "c2pa"] * (not yolo)
    script = f"import sys, importlib.util, json\nsys.modules.update(dict.fromkeys({absent}))\n"
    script += "assert not getattr(importlib.util.find_spec('fpdf_hf'), 'origin', None)\n"
    script += "import transformers as t\n"
    for folder in (folder for folder in models(exported) if (folder.name in WITH_YOLO) == yolo):
        script += f"""
model = t.AutoModel.from_pretrained("{folder}", trust_remote_code=True)
processor = t.AutoImageProcessor.from_pretrained("{folder}", trust_remote_code=True)
assert model(**processor(t.image_utils.load_image("crop.jpg"), return_tensors="pt"))
model.save_pretrained("{tmp_path / folder.name}")
t.AutoModel.from_pretrained("{tmp_path / folder.name}", trust_remote_code=True)
{python_blocks(folder / "README.md")[0]}"""
    script += "print(json.dumps(detect(['photo.jpg', 'crop.jpg'], batch_size=2)[0]))" * yolo
    output = run(
        sys.executable, "-c", script, cwd=exported, env=without_our_package(tmp_path)
    ).stdout
    if yolo:
        report, ours = json.loads(output.splitlines()[-1]), detector(exported / "photo.jpg")
        assert (report["verdict"], report.keys()) == (ours.verdict, ours.to_dict().keys())
        assert report["fake_probability"] == pytest.approx(ours.fake_probability, abs=0.03)
        assert "'nose', 'mouth'" in output
    else:
        assert output.count("'label': 'real'") == 6


@pytest.mark.parametrize("kind", CLASSIFIED_KINDS)
def test_an_exported_classifier_scores_as_it_does_inside_the_detector(exported, detector, kind):
    folder, pixels = exported / f"fpdf-hf-{kind}-classifier", read_picture(head(384))
    model, processor = AutoModel.from_pretrained(folder), AutoImageProcessor.from_pretrained(folder)
    name = f"left_{kind}" if kind in ("eye", "cornea") else kind
    crop = measure(detector.locator.find([pixels], 0.5)[0].portraits[0]).crop(
        name, model.config.crop_side
    )
    with torch.no_grad():
        real, fake = model(**processor(crop, return_tensors="pt")).logits[0].tolist()
    [evidence] = detector.examine([pixels])
    assert fake - real == pytest.approx(evidence.faces[0].part_logits[name], abs=0.8)


def test_no_remote_code_is_needed_with_our_package(exported):
    for folder in models(exported):
        for auto_class in (AutoModel, AutoImageProcessor):
            assert type(auto_class.from_pretrained(folder)).__module__.startswith("fpdf_hf.")


def test_the_fine_tuning_example_learns(exported, tmp_path, monkeypatch):
    shutil.copytree(
        exported / "fpdf-hf-mouth-classifier", tmp_path / "hub" / "fpdf-hf-mouth-classifier"
    )
    mouth = astronaut().crop((196, 118, 252, 174))
    for label, image in (("real", mouth), ("fake", ImageOps.flip(mouth))):
        (tmp_path / "mouths" / label).mkdir(parents=True)
        for index in range(16):
            image.rotate(index - 8).save(tmp_path / "mouths" / label / f"{index}.png")
    monkeypatch.chdir(tmp_path)
    [example] = [block for block in python_blocks(ROOT / "docs" / "hub.md") if "Trainer" in block]
    exec(example, names := {})
    classify = pipeline(
        "image-classification", names["model"].eval(), image_processor=names["processor"]
    )
    assert [classify(image)[0]["label"] for image in (mouth, ImageOps.flip(mouth))] == [
        "real",
        "fake",
    ]
