"""The detector as the page and the API use it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import spaces

from ..models.analysis import Analyzer, Opened
from ..models.evidence import Evidence
from ..models.report import Method, Report
from ..models.verdicts import check_method, check_threshold, decide, expand_parts
from .uploads import refusal

# Every event that runs the networks waits in this one line.
ANALYSIS_QUEUE = {"concurrency_id": "analysis", "concurrency_limit": 2}


class Service:
    def __init__(self, detector: Analyzer) -> None:
        self.calibration = detector.model.calibration
        self.default_threshold = detector.locator.config.part_threshold

        # On ZeroGPU this runs in another process: paths or pixels go in, and evidence comes out.
        @spaces.GPU(duration=lambda pictures, _: 10 + len(pictures) // 4)
        def examine(
            pictures: Sequence[Path | Opened], threshold: float | None
        ) -> Iterator[Evidence]:
            yield from detector.examine(pictures, threshold)

        self.examine = examine

    def check(self, threshold: float | None, method: str, exclude: Iterable[str]) -> None:
        """Refuse bad options before any GPU time is spent."""
        try:
            check_threshold(threshold)
            check_method(method)
            expand_parts(exclude)
        except ValueError as error:
            raise refusal(str(error)) from None

    def reports(
        self,
        files: Sequence[Path],
        threshold: float | None = None,
        method: Method = "fused",
        exclude: Sequence[str] = (),
    ) -> Iterator[Report]:
        self.check(threshold, method, exclude)
        for file, evidence in zip(files, self.examine(files, threshold), strict=True):
            # The name alone: the path on the server is nobody's business.
            yield decide(replace(evidence, source=file.name), self.calibration, method, exclude)
