"""The public endpoints, `/analyze` and `/analyze_batch`, which are MCP tools as well."""

from typing import Any

import gradio as gr

from ..models.geometry import PAIRED_KINDS, PART_NAMES
from ..models.report import METHODS, Method
from .service import ANALYSIS_QUEUE, Service
from .uploads import check_batch, refusal, upload_field, uploaded


def add_api(service: Service) -> None:
    def analyze(file: str, threshold: float, method: Method, exclude: list[str]) -> dict[str, Any]:
        """Judge whether each face in a photo is real or fake, and say which parts show it.

        Args:
            file: A picture in any common format: an upload, or over MCP a data URI.
            threshold: The detection confidence from which a part counts as visible.
            method: fused, or one method alone: parts or organs.
            exclude: Parts that must not vote, such as mouth or left_eye.

        Returns:
            The report. Its verdict is real (no sign of forgery found), fake, uncertain or no_face.
        """
        if not file:
            raise refusal("Send a picture as the first argument.")
        return analyze_batch([file], threshold, method, exclude)[0]

    def analyze_batch(
        files: list[str], threshold: float, method: Method, exclude: list[str]
    ) -> list[dict[str, Any]]:
        """Judge the faces in several photos. An unreadable file gets a report with an error.

        Args:
            files: Up to 200 pictures: uploads, or over MCP data URIs.
            threshold: The detection confidence from which a part counts as visible.
            method: fused, or one method alone: parts or organs.
            exclude: Parts that must not vote, such as mouth or left_eye.

        Returns:
            A report for each file, in order.
        """
        check_batch(files or [])
        paths = [uploaded(str(file)) for file in files]
        return [r.to_dict() for r in service.reports(paths, threshold, method, exclude or ())]

    options = [
        gr.Slider(0.05, 1, service.default_threshold, label="threshold", visible=False),
        gr.Radio(list(METHODS), value="fused", label="method", visible=False),
        gr.CheckboxGroup([*PART_NAMES, *PAIRED_KINDS], value=[], label="exclude", visible=False),
    ]
    for endpoint, file_count in ((analyze, "single"), (analyze_batch, "multiple")):
        gr.Button(visible=False).click(
            endpoint,
            [upload_field(label="picture", file_count=file_count), *options],
            gr.JSON(label="report", visible=False),
            api_name=endpoint.__name__,
            **ANALYSIS_QUEUE,
        )
