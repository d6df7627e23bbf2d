"""The page: static markup, and invisible components that carry its events to Python."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import gradio as gr
from pydantic import BaseModel, ValidationError

from ..models.reading import MAX_BYTES, MAX_PIXELS, read_picture
from ..output import csv_lines, leading_face, printable
from ..results import SHIPPED_RESULTS, load_results, render
from .api import add_api
from .checking import Checker, Session, Wish
from .drawing import preview
from .examples import find_examples
from .service import ANALYSIS_QUEUE, Service
from .uploads import KEEP_MINUTES, MAX_BATCH, check_batch, refusal, uploaded
from .view import WEB, markup

_PRIVATE = {"api_visibility": "private", "show_progress": "hidden", "trigger_mode": "multiple"}


class BatchWish(BaseModel):
    uploads: list[tuple[str, str]]
    """Each file's path on the server, and its name."""


def build_page(service: Service, data_dir: Path) -> gr.Blocks:
    examples = find_examples(data_dir)
    checker = Checker(service, examples)
    limits = {"minutes": KEEP_MINUTES, "batch": MAX_BATCH, "bytes": MAX_BYTES, "pixels": MAX_PIXELS}

    def analyse(session: Session | None, event: gr.EventData) -> tuple[dict[str, Any], Session]:
        reply, session = checker.analyse(_parsed(Wish, event), session)
        return _message(reply), session

    def judge(session: Session | None, event: gr.EventData) -> dict[str, Any]:
        return _message(checker.judge(_parsed(Wish, event), session))

    def analyse_batch(event: gr.EventData) -> Iterator[dict[str, Any]]:
        uploads = _parsed(BatchWish, event).uploads
        check_batch(uploads)
        reports = []
        files = [uploaded(path) for path, _ in uploads]
        for (_, name), report in zip(uploads, service.reports(files), strict=True):
            reports.append(replace(report, source=printable(name)))
            yield _message({"done": len(reports)})
        yield _message(
            {
                "html": markup("table.html", reports=reports, leading_face=leading_face),
                "csv": "".join(f"{line}\n" for line in csv_lines(reports)),
                "json": json.dumps([report.to_dict() for report in reports], indent=1),
            }
        )

    with gr.Blocks(title="Is this face real?", analytics_enabled=False, fill_width=True) as page:
        gr.HTML(markup("header.html"), js_on_load=None, apply_default_css=False)
        session = gr.State(time_to_live=60 * KEEP_MINUTES)
        with gr.Tab("Check a photo"):
            thumbnails = [(preview(read_picture(one.file), 96), one.credit) for one in examples]
            check = _panel("check", examples=thumbnails, limits=limits)
        with gr.Tab("Batch"):
            batch = _panel("batch", limits=limits)
        with gr.Tab("About"):
            results = load_results() if SHIPPED_RESULTS.exists() else None
            gr.Markdown(render("about.md", results=results, limits=limits), elem_classes="about")
        for name, event in (
            (
                "check",
                check.submit(analyse, session, [check, session], **_PRIVATE, **ANALYSIS_QUEUE),
            ),
            ("check", check.input(judge, session, check, queue=False, **_PRIVATE)),
            ("batch", batch.submit(analyse_batch, None, batch, **_PRIVATE, **ANALYSIS_QUEUE)),
        ):
            failed = f"() => document.getElementById('{name}').dispatchEvent(new Event('failed'))"
            event.failure(None, js=failed, api_visibility="private")
        add_api(service)
    return page


def _panel(name: str, **values: Any) -> gr.HTML:
    """Show `name`.html, and return the component through which `name`.js talks to Python."""
    gr.HTML(markup(f"{name}.html", **values), js_on_load=None, apply_default_css=False)
    script = "\n".join(
        (WEB / file).read_text(encoding="utf-8") for file in ("files.js", f"{name}.js")
    )
    return gr.HTML({}, html_template="", js_on_load=script, elem_classes="bridge")


def _message(reply: dict[str, Any]) -> dict[str, Any]:
    # The browser is told of changed values only, and two replies may be alike.
    return reply | {"stamp": time.monotonic()}


def _parsed(model: Any, event: gr.EventData) -> Any:
    try:
        return model.model_validate(event._data)
    except ValidationError:
        raise refusal("That request cannot be read. Reload the page.") from None
