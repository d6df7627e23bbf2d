"""Model cards, filled from the results file and the corpus catalogue."""

import csv
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from ..models.configuration_fpdf import CROP_MARGINS
from ..results import render
from ..training.corpus import CATALOGUE


def model_card(
    stage: str | None, name: str, address: str, config: Any, results: dict[str, Any] | None
) -> str:
    """The README of one stage's repository, or with no `stage` of the whole detector's."""
    part = stage.removesuffix("_classifier") if stage and stage.endswith("_classifier") else None
    task = "object-detection" if stage == "part_detector" else "image-classification"
    figures = _figures(stage, part, results) if results else {}
    resnet = config.stages.get(stage, {}).get("backbone") == "resnet18"
    base_model = "timm/resnet18.a1_in1k" if resnet else "facebook/dinov2-small"
    metadata = ModelCardData(
        model_name=name,
        library_name="transformers",
        pipeline_tag=task,
        license="other",
        license_name="agpl-3.0-code-non-commercial-weights",
        license_link="LICENSE",
        base_model=None if stage == "part_detector" else base_model,
        tags=["deepfake-detection", "face-forensics"],
        eval_results=[
            EvalResult(
                task_type=task,
                dataset_type="fpdf-hf-corpus",
                dataset_name="fpdf-hf face corpus"
                if config.training_data == "corpus"
                else "own pictures",
                metric_type="map50" if stage == "part_detector" else "roc_auc",
                metric_name=label,
                metric_value=figure["value"],
            )
            for label, figure in figures.items()
        ]
        or None,
    )
    with (CATALOGUE / "sources.csv").open(encoding="utf-8") as file:
        sources = list(csv.DictReader(file))
    return render(
        "part_classifier.md" if part else f"{stage or 'face_forensics'}.md",
        metadata=metadata.to_yaml(),
        name=name,
        address=address,
        part=part,
        margin=CROP_MARGINS.get(part or "face"),
        figures=figures,
        results=results,
        sources=sources,
        own_data=config.training_data == "folder",
    )


def _figures(stage: str | None, part: str | None, results: dict[str, Any]) -> dict[str, Any]:
    if stage == "part_detector":
        figures = {f"mAP50, {name}": row["mean"] for name, row in results.get("boxes", {}).items()}
    elif part:
        figures = {f"{k}, test": v for k, v in results["combinations"][part].items() if "AUC" in k}
    else:
        figures = {
            f"AUC, {k}": v for k, v in results["methods"]["organs" if stage else "fused"].items()
        }
    return {label: figure for label, figure in figures.items() if figure}
