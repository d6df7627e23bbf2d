"""Writing each model, and the Space, as a folder that can be a Hub repository."""

import inspect
import json
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

from transformers.dynamic_module_utils import get_relative_import_files

from ..detector import SHIPPED_WEIGHTS
from ..models.files import atomic_path
from ..models.modeling_face_forensics import STAGE_NAMES, FaceForensicsModel
from ..models.modeling_part_classifier import PartClassifier
from ..models.modeling_part_detector import PartDetector
from ..models.pipeline_face_forensics import TASK, FaceForensicsPipeline
from ..registration import IMAGE_CLASSIFIERS, PROCESSORS
from ..results import SHIPPED_RESULTS, load_results, project_file, render
from ..saving import save_half
from .cards import model_card

WHOLE, SPACE = "fpdf-hf", "fpdf-hf-demo"
STAGE_REPOSITORIES = {name: f"fpdf-hf-{name.replace('_', '-')}" for name in STAGE_NAMES}
_PACKAGE = Path(__file__).parents[1]


def export(
    folder: Path,
    model: str | None = None,
    results_file: Path | None = None,
    namespace: str | None = None,
) -> list[Path]:
    """Write the repositories into `folder`, the Space last, and return them.

    Without `results_file`, the cards of a `model` of one's own state that it is unmeasured.
    """
    targets = [folder / name for name in (*STAGE_REPOSITORIES.values(), WHOLE, SPACE)]
    if taken := [target for target in targets if target.exists()]:
        raise FileExistsError(f"{taken[0]} exists already. Remove it, or choose another folder.")
    whole = FaceForensicsModel.from_pretrained(model or SHIPPED_WEIGHTS)
    results_file = results_file or (None if model else SHIPPED_RESULTS)
    results = load_results(results_file) if results_file else None
    for stage, name in (*STAGE_REPOSITORIES.items(), (None, WHOLE)):
        with atomic_path(folder / name) as path:
            _write_model(whole.standalone(stage) if stage else whole, path)
            address = f"{namespace}/{name}" if namespace else f"./{name}"
            card = model_card(stage, name, address, whole.config, results)
            (path / "README.md").write_text(card, encoding="utf-8")
    with atomic_path(folder / SPACE) as path:
        _write_space(whole, path, results_file, namespace)
    return targets


def _write_model(model: Any, folder: Path) -> None:
    save_half(model, folder)
    processor_class = PROCESSORS[type(model)]
    side = model.config.crop_side if isinstance(model, PartClassifier) else None
    side = model.config.image_size if isinstance(model, PartDetector) else side
    processor = processor_class(**{"size": {"height": side, "width": side}} if side else {})
    processor.save_pretrained(folder)

    auto_map = {
        "AutoConfig": _ship(type(model.config), folder),
        "AutoModel": _ship(type(model), folder),
    }
    if isinstance(model, IMAGE_CLASSIFIERS):
        auto_map["AutoModelForImageClassification"] = auto_map["AutoModel"]
    additions: dict[str, Any] = {"auto_map": auto_map}
    if isinstance(model, FaceForensicsModel):
        task = {"impl": _ship(FaceForensicsPipeline, folder), "pt": ["AutoModel"], "type": "image"}
        additions["custom_pipelines"] = {TASK: task}
    _extend(folder / "config.json", additions)
    processor_map = {"AutoImageProcessor": _ship(processor_class, folder)}
    _extend(folder / "preprocessor_config.json", {"auto_map": processor_map})
    shutil.copyfile(project_file("LICENSE"), folder / "LICENSE")


def _ship(code: type, folder: Path) -> str:
    """Copy a class's file and all that it imports of ours; return its name for `auto_map`."""
    file = Path(inspect.getfile(code))
    for source in (file, *map(Path, get_relative_import_files(file))):
        shutil.copyfile(source, folder / source.name)
    return f"{file.stem}.{code.__name__}"


def _extend(file: Path, additions: dict[str, Any]) -> None:
    file.write_text(
        json.dumps(json.loads(file.read_text()) | additions, indent=2, sort_keys=True) + "\n"
    )


def _write_space(
    model: Any, folder: Path, results_file: Path | None, namespace: str | None
) -> None:
    skipped = shutil.ignore_patterns("__pycache__", ".*", "weights", "hub_cards")
    shutil.copytree(_PACKAGE, folder / "fpdf_hf", ignore=skipped)
    shutil.copytree(project_file("hub_cards"), folder / "hub_cards", ignore=skipped)
    for name in ("app.py", "requirements.txt", "LICENSE"):
        shutil.copyfile(project_file(name), folder / name)
    save_half(model, folder / "fpdf_hf" / "weights")
    if results_file:
        shutil.copyfile(results_file, folder / "fpdf_hf" / "weights" / "results.json")
    card = render(
        "space.md",
        gradio_version=version("gradio"),
        models=[f"{namespace}/{n}" for n in (WHOLE, *STAGE_REPOSITORIES.values()) if namespace],
        results=load_results(results_file) if results_file else None,
    )
    (folder / "README.md").write_text(card, encoding="utf-8")
