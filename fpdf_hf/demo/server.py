"""Starting the page and its API, with private defaults."""

import os
import signal
import sys

import gradio as gr
import skimage.data
from starlette.middleware import Middleware

from ..locations import data_dir
from ..models.analysis import Analyzer
from ..models.reading import MAX_BYTES
from .gate import Gate
from .page import build_page
from .service import Service
from .uploads import KEEP_MINUTES, use_private_folder
from .view import WEB

QUEUE_LENGTH = 32


def serve(
    detector: Analyzer,
    host: str | None = None,
    port: int | None = None,
    keep_seconds: float = 60 * KEEP_MINUTES,
) -> None:
    """Serve until stopped: on loopback, unless `host` or `GRADIO_SERVER_NAME` says otherwise."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    use_private_folder(keep_seconds)
    signal.signal(signal.SIGTERM, _leave)
    if detector.model.device.type == "cpu":
        detector(skimage.data.astronaut())  # So that no visitor waits for the graphs to load.
    page = build_page(Service(detector), data_dir())
    page.queue(max_size=QUEUE_LENGTH, api_open=False).launch(
        server_name=host,
        server_port=port,
        share=False,
        max_file_size=MAX_BYTES,
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=True,
        state_session_capacity=1000,
        footer_links=["api"],
        theme=gr.themes.Base(
            primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["monospace"]
        ),
        css_paths=WEB / "page.css",
        app_kwargs={"middleware": [Middleware(Gate)]},
    )


def _leave(*_: object) -> None:
    """Exit by an exception, so that the uploads are deleted; a second signal must not stop that."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.exit()
