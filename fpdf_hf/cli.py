"""The `fpdf-hf` command. Each command imports what it needs, so that `--help` is quick."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, cast

import typer
from typer import Argument, Option

from . import __version__
from .locations import data_dir
from .output import csv_lines, jsonl_lines, printable, table_lines

if TYPE_CHECKING:
    from .detector import DeepfakeDetector
    from .models.report import Method

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
data_app = typer.Typer(no_args_is_help=True, help="Get the training corpus.")
app.add_typer(data_app, name="data")

Format = StrEnum("Format", "table jsonl csv")
MethodName = StrEnum("MethodName", "fused parts organs")
Backbone = StrEnum("Backbone", "dinov2 resnet18")
Loss = StrEnum("Loss", {"cross_entropy": "cross-entropy", "focal": "focal"})

DATA_DIR = data_dir()
DataDir = Annotated[Path, Option(help="Where the corpus is kept; FPDF_HF_DATA sets it too.")]
Model = Annotated[str | None, Option(help="A folder or Hub id; by default the shipped weights.")]
Device = Annotated[str | None, Option(help="cpu or cuda; by default CUDA where there is one.")]
Folder = Annotated[
    Path | None,
    Option(exists=True, file_okay=False, help="Use its real/ and fake/ in place of the corpus."),
]


def _fail(message: str, code: int = 2) -> NoReturn:
    typer.echo(f"error: {printable(message)}", err=True)
    raise typer.Exit(code)


def _explained(command: Callable[..., None]) -> Callable[..., None]:
    """Show the errors that a user can mend as one line."""

    @functools.wraps(command)
    def run(*args: Any, **kwargs: Any) -> None:
        try:
            command(*args, **kwargs)
        except BrokenPipeError:
            raise
        except ModuleNotFoundError as error:
            _fail(f"This command needs {error.name}. Install the package with its `train` extra.")
        except (OSError, ValueError) as error:
            _fail(" ".join(str(error).split()))

    return run


def _load(model: str | None, device: str | None) -> "DeepfakeDetector":
    from .detector import DeepfakeDetector

    return DeepfakeDetector.from_pretrained(model, device=device)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show it.")] = False,
) -> None:
    """Find out whether the faces in a photo are real or fake, and which parts say so."""


def walk(paths: list[Path]) -> Iterator[Path]:
    """Named files as they are, and the pictures below named folders, in name order."""
    from .models.reading import SUFFIXES

    for path in paths:
        if not path.is_dir():
            yield path
            continue
        unreadable: list[OSError] = []
        for folder, subfolders, names in os.walk(path, onerror=unreadable.append):
            subfolders.sort()
            files = (Path(folder, name) for name in sorted(names) if not name.startswith("._"))
            yield from (f for f in files if f.suffix.lower() in SUFFIXES and not f.is_fifo())
        # Each becomes a line of error, so that no folder is passed over in silence.
        yield from (Path(error.filename) for error in unreadable)


@app.command()
@_explained
def scan(
    paths: Annotated[list[Path], Argument(readable=False, help="Pictures, or folders to walk.")],
    output_format: Annotated[Format, Option("--format")] = Format.table,
    method: Annotated[MethodName, Option(help="Both papers' methods, or one.")] = MethodName.fused,
    threshold: Annotated[
        float | None, Option(min=0.05, max=1, help="Confidence from which a part is visible.")
    ] = None,
    exclude: Annotated[list[str] | None, Option(help="A part that must not vote.")] = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """Judge pictures. Exits with 0, or 1 if a file was unreadable, or 2 if it could not start."""
    from tqdm import tqdm

    from .models.verdicts import expand_parts

    excluded, files, failures = expand_parts(exclude or ()), list(walk(paths)), 0
    if not files:
        _fail("No pictures found there.")
    reports = _load(model, device).scan(
        files, method=cast("Method", method.value), threshold=threshold, exclude=excluded
    )

    def counted() -> Iterator[Any]:
        nonlocal failures
        quiet = len(files) == 1 or not sys.stderr.isatty()
        for report in tqdm(reports, total=len(files), disable=quiet, leave=False, unit="file"):
            failures += report.error is not None
            yield report

    lines = {"table": table_lines, "jsonl": jsonl_lines, "csv": csv_lines}[output_format]
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for line in lines(counted()):
        tqdm.write(f"{line}\n", end="")
        sys.stdout.flush()
    raise typer.Exit(1 if failures else 0)


@app.command()
@_explained
def demo(
    host: Annotated[str | None, Option(help="By default 127.0.0.1: this computer only.")] = None,
    port: Annotated[int | None, Option(help="By default the first free one from 7860.")] = None,
    model: Model = None,
    device: Device = None,
) -> None:
    """Start the page and its API."""
    from .demo.server import serve

    serve(_load(model, device), host=host, port=port)


@data_app.command()
@_explained
def pull(
    clones: Annotated[
        Path | None, Option(exists=True, file_okay=False, help="Read from these clones, offline.")
    ] = None,
    source: Annotated[list[str] | None, Option(help="Get only this source.")] = None,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Get the catalogued pictures with git. Run it again to resume."""
    from .training.pull import pull, wanted_files

    files = wanted_files()
    if unknown := sorted(set(source or ()) - set(files.source)):
        _fail(f"Unknown source {unknown[0]}. Sources are: {', '.join(files.source.unique())}.")
    failures = pull(files[files.source.isin(source)] if source else files, data_dir, clones)
    for one in failures:
        message = f"{one.source} ({one.repo}): {one.missing_files} files missing: {one.cause}"
        typer.echo(printable(message), err=True)
    raise typer.Exit(1 if failures else 0)


@app.command()
@_explained
def train(
    out: Annotated[Path, Option(help="The run's folder; the same command resumes.")] = Path(
        "runs/default"
    ),
    folder: Folder = None,
    detector_epochs: Annotated[int, Option(min=0, help="0 keeps the shipped detector.")] = 24,
    views: Annotated[int, Option(min=1, help="Training views; each takes 0.33 MB.")] = 49_152,
    tuning_views: Annotated[
        int, Option(min=0, help="Further views that tune the trunk; 0 leaves it frozen.")
    ] = 100_000,
    renders: Annotated[int, Option(min=0, help="Faces to re-render with an autoencoder.")] = 800,
    backbone: Annotated[Backbone, Option(help="Of the part classifiers.")] = Backbone.dinov2,
    loss: Annotated[Loss, Option(help="Of the part classifiers.")] = Loss.cross_entropy,
    seed: int = 0,
    cpu: Annotated[bool, Option("--cpu", help="Use no GPU.")] = False,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Train and calibrate every model. Runs under torchrun too."""
    from .training.recipe import Run, Settings

    own = str(folder.resolve()) if folder else None
    settings = Settings(
        own, detector_epochs, views, tuning_views, renders, backbone.value, loss.value, seed
    )
    typer.echo(f"The model is in {Run(settings, out, data_dir, cpu).train()}")


@app.command()
@_explained
def evaluate(
    out: Annotated[Path, Option(help="For results.json, results.md and plots.")] = Path(
        "runs/evaluation"
    ),
    folder: Folder = None,
    limit: Annotated[int | None, Option(min=1, help="Pictures per source and split.")] = None,
    replica: Annotated[
        bool, Option("--replica", help="Also train and measure the ensemble paper's ResNet-18s.")
    ] = False,
    model: Model = None,
    device: Device = None,
    data_dir: DataDir = DATA_DIR,
) -> None:
    """Measure accuracy end to end, from files."""
    from .evaluation.run import evaluate

    evaluate(_load(model, device), out, data_dir, folder, limit, replica)
    typer.echo(f"The results are in {out}")


@app.command()
@_explained
def benchmark(
    pictures: Annotated[
        list[Path] | None, Argument(help="By default a library's portrait.")
    ] = None,
    rounds: Annotated[int, Option(min=1)] = 30,
    model: Model = None,
    device: Device = None,
) -> None:
    """Time file to report beside a ViT-B/16 pipeline and the ensemble paper's pipeline."""
    from .evaluation.benchmark import benchmark

    for line in benchmark(_load(model, device), list(walk(pictures or [])), rounds):
        typer.echo(line)


Results = Annotated[
    Path | None,
    Option(exists=True, dir_okay=False, help="That model's results.json, for the cards."),
]


@app.command()
@_explained
def export(
    folder: Path,
    namespace: Annotated[str | None, Option(help="The Hub account that the cards name.")] = None,
    model: Model = None,
    results: Results = None,
) -> None:
    """Write each model, and the Space, as a self-contained Hub repository folder."""
    from .hub.export import export

    for repository in export(folder, model, results, namespace):
        typer.echo(repository)


@app.command()
@_explained
def publish(
    namespace: Annotated[str, Argument(help="A Hub user or organisation.")],
    public: Annotated[bool, Option("--public", help="Make the repositories public.")] = False,
    hardware: Annotated[str | None, Option(help="For the Space, such as zero-a10g.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the uploads; send nothing.")] = False,
    model: Model = None,
    results: Results = None,
) -> None:
    """Create or update the model repositories and the Space."""
    from .hub.publish import publish

    for line in publish(
        namespace, model, results, public=public, hardware=hardware, dry_run=dry_run
    ):
        typer.echo(line)
