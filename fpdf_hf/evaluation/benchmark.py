"""`fpdf-hf benchmark`: file to report, interleaved with the usual Hub detector and the paper's."""

import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
import timm
import torch
from PIL import Image
from transformers import pipeline

from ..models.analysis import Analyzer, open_picture
from ..models.configuration_fpdf import CLASSIFIED_KINDS, RESNET_CROP_SIDE, PartDetectorConfig
from ..models.cropping import cut
from ..models.examining import examine_faces
from ..models.geometry import PAIRED_KINDS
from ..models.measuring import measure
from ..models.modeling_part_classifier import RESNET
from ..models.modeling_part_detector import PartDetector
from ..models.reading import read_picture
from ..models.verdicts import decide

PEER = "google/vit-base-patch16-224"
_BATCH = 16


def benchmark(detector: Analyzer, files: list[Path], rounds: int) -> Iterator[str]:
    """Yield a table of median milliseconds per picture."""
    device = detector.model.device
    peer = pipeline("image-classification", PEER, device=device, dtype=detector.model.dtype)
    paper = _paper_pipeline(device)
    with tempfile.TemporaryDirectory() as folder:
        if not files:
            files = [Path(folder) / "portrait.jpg"]
            head = Image.fromarray(skimage.data.astronaut()).crop((96, 0, 352, 256))
            head.resize((512, 512), Image.Resampling.LANCZOS).save(files[0], quality=92)
        names = [str(file) for file in files]
        batch = (names * _BATCH)[:_BATCH]
        single = _interleaved(
            {"fpdf-hf": detector, "ViT-B/16 pipeline": peer, "YOLOv8s + ResNet-18s": paper},
            (names * rounds)[:rounds],
        )
        batched = _interleaved(
            {"fpdf-hf": detector, "ViT-B/16 pipeline": lambda many: peer(many, batch_size=_BATCH)},
            [batch] * max(1, rounds // 10),
        )
        stages = _stages(detector, (names * rounds)[:rounds])
    yield f"Median ms per picture on {device}, {torch.get_num_threads()} threads"
    for title, times, count in (
        ("singly", single, 1),
        (f"in batches of {_BATCH}", batched, _BATCH),
    ):
        yield f"\n{title}"
        for name, seconds in times.items():
            yield f"  {name:<24}{1000 * seconds / count:8.1f}{seconds / times['fpdf-hf']:7.2f}x"
    yield "\nby stage"
    yield from (f"  {name:<24}{1000 * seconds:8.1f}" for name, seconds in stages.items())


def _interleaved(
    contenders: dict[str, Callable[[Any], Any]], inputs: list[Any]
) -> dict[str, float]:
    times = defaultdict(list)
    for item in [inputs[0], *inputs]:
        for name, run in contenders.items():
            start = time.perf_counter()
            run(item)
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


@torch.inference_mode()
def _stages(detector: Analyzer, names: list[str]) -> dict[str, float]:
    times = defaultdict(list)

    def timed(stage: str, work: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        result = work(*arguments)
        times[stage].append(time.perf_counter() - start)
        return result

    model, locator = detector.model, detector.locator
    for name in names:
        opened = timed("read", open_picture, name)
        if opened.evidence.error:
            raise ValueError(f"{name}: {opened.evidence.error}")
        found = timed(
            "find faces and parts", locator.find, [opened.pixels], locator.config.part_threshold
        )
        faces = timed("cut and measure", list, map(measure, found[0].portraits))
        if faces:
            faces = timed(
                "classify", examine_faces, faces, model, detector.trunk, detector.read_organs
            )
        timed("decide", decide, replace(opened.evidence, faces=faces), model.calibration)
    return {stage: statistics.median(seconds) for stage, seconds in times.items()}


def _paper_pipeline(device: torch.device) -> Callable[[str], Any]:
    """The ensemble paper's networks, for their cost alone: untrained, and with no verdict."""
    architecture = PartDetector(PartDetectorConfig()).config.architecture | {"scale": "s"}
    yolo = PartDetector(PartDetectorConfig(architecture=architecture)).eval().to(device)
    yolo.yolo.fuse(verbose=False)
    resnets = {
        kind: timm.create_model(RESNET, num_classes=2).eval().to(device)
        for kind in CLASSIFIED_KINDS
    }

    @torch.inference_mode()
    def run(name: str) -> Any:
        pixels = read_picture(name)
        whole = np.array([0, 0, max(pixels.shape), max(pixels.shape)])

        def tensor(square: np.ndarray, side: int) -> torch.Tensor:
            return (
                torch.from_numpy(cut(pixels, square, side)).to(device).permute(2, 0, 1)[None] / 255
            )

        yolo(tensor(whole, 640))
        crop = tensor(whole // 4, RESNET_CROP_SIDE)
        return [
            net(crop.expand(1 + (kind in PAIRED_KINDS), -1, -1, -1)).tolist()
            for kind, net in resnets.items()
        ]

    return run
