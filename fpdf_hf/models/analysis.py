"""The way of a photo: read it, find faces and parts, examine them, and decide."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np
import torch

from .evidence import Evidence
from .examining import OrganReader, examine_faces
from .locating import Locator
from .measuring import measure
from .provenance import read_provenance
from .reading import Picture, UnreadablePictureError, read_bytes, read_with_xmp
from .report import Method, Report
from .verdicts import check_method, check_threshold, decide, expand_parts

_GPU_BATCH = 32
_GPU_BATCH_PIXELS = 100_000_000


@dataclass(frozen=True)
class Opened:
    """A decoded picture and what is known before any network runs; no pixels after an error."""

    pixels: np.ndarray | None
    evidence: Evidence


def open_picture(picture: Picture | Opened) -> Opened:
    if isinstance(picture, Opened):
        return picture
    source = None
    try:
        if isinstance(picture, str | os.PathLike):
            # Bytes that are no valid text would break every later step that writes the name.
            source = os.fsencode(picture).decode(errors="replace")
            picture = read_bytes(picture)
        pixels, xmp = read_with_xmp(picture)
    except UnreadablePictureError as error:
        return Opened(None, Evidence(source, error=str(error)))
    provenance = read_provenance(picture if isinstance(picture, bytes) else b"", xmp)
    return Opened(
        pixels, Evidence(source, (pixels.shape[1], pixels.shape[0]), provenance=provenance)
    )


class Analyzer:
    """Judges pictures with a `FaceForensicsModel`, on the model's device."""

    def __init__(self, model: Any) -> None:
        self.model = model.eval()
        detector = model.stages["part_detector"]
        self.locator = Locator(detector, detector.config, model.device, detector.scout)
        self.trunk: Callable[..., Any] = model.trunk
        self.read_organs: Callable[..., Any] = OrganReader(model.stages["organ_transformer"])

    @overload
    def __call__(self, pictures: Picture, **options: Any) -> Report: ...
    @overload
    def __call__(self, pictures: Iterable[Picture], **options: Any) -> list[Report]: ...
    def __call__(self, pictures: Any, **options: Any) -> Report | list[Report]:
        """Judge a path, bytes, a PIL image or an RGB array; a list in gives a list out.

        Takes the options of `scan`. An unreadable picture gives a report with an `error`.
        """
        single = isinstance(pictures, str | bytes | np.ndarray) or not isinstance(
            pictures, Iterable
        )
        reports = list(self.scan([pictures] if single else pictures, **options))
        return reports[0] if single else reports

    def scan(
        self,
        pictures: Iterable[Picture],
        *,
        method: Method = "fused",
        threshold: float | None = None,
        exclude: Iterable[str] = (),
    ) -> Iterator[Report]:
        """Yield a report for each picture, in order, holding only a few pictures in memory.

        Args:
            method: `fused`, or one paper's method alone: `parts` or `organs`.
            threshold: the detection confidence from which a part counts as visible.
            exclude: parts that must not vote, such as `mouth`, `left_eye`, or `eye` for both.
        """
        check_method(method)
        excluded, calibration = expand_parts(exclude), self.model.calibration
        for evidence in self.examine(pictures, threshold):
            yield decide(evidence, calibration, method, excluded)

    def examine(
        self, pictures: Iterable[Picture | Opened], threshold: float | None = None
    ) -> Iterator[Evidence]:
        """Run the networks; `decide` turns the evidence into reports, as often as needed."""
        if self.model.device.type == "cpu":
            # One picture's decoding and Python work fill the gaps in the other's networks.
            return _in_order(
                lambda p: self.examine_opened([open_picture(p)], threshold)[0], pictures
            )
        batches = _batched(_in_order(open_picture, pictures, workers=8))
        return (evidence for batch in batches for evidence in self.examine_opened(batch, threshold))

    @torch.inference_mode()
    def examine_opened(self, batch: list[Opened], threshold: float | None = None) -> list[Evidence]:
        check_threshold(threshold)
        threshold = threshold or self.locator.config.part_threshold
        found = self.locator.find(
            [one.pixels for one in batch if one.pixels is not None], threshold
        )
        measured = [measure(portrait) for picture in found for portrait in picture.portraits]
        # Alone in its batch, a face gets the same int8 scales whatever else is in the picture.
        step = 1 if self.model.device.type == "cpu" else _GPU_BATCH
        faces = itertools.chain.from_iterable(
            examine_faces(measured[at : at + step], self.model, self.trunk, self.read_organs)
            for at in range(0, len(measured), step)
        )
        results = [one.evidence for one in batch]
        readable = [index for index, one in enumerate(batch) if one.pixels is not None]
        for index, picture in zip(readable, found, strict=True):
            own = list(itertools.islice(faces, len(picture.portraits)))
            results[index] = replace(
                results[index], faces=own, faces_left_out=picture.faces_left_out
            )
        return results


def _in_order(work: Callable[[Any], Any], items: Iterable[Any], workers: int = 2) -> Iterator[Any]:
    """Like `Executor.map`, but never far ahead of its reader."""
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Any]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def _batched(pictures: Iterable[Opened]) -> Iterator[list[Opened]]:
    batch: list[Opened] = []
    for picture in pictures:
        batch.append(picture)
        pixels = sum(width * height for width, height in (one.evidence.size for one in batch))
        if len(batch) == _GPU_BATCH or pixels > _GPU_BATCH_PIXELS:
            yield batch
            batch = []
    if batch:
        yield batch
