"""Where uploads are kept, for how long, and who may read them."""

import atexit
import html
import os
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr
import gradio.mcp
from gradio.utils import get_upload_folder

KEEP_MINUTES = 10
MAX_BATCH = 200
_FOLDER_PREFIX = "fpdf-hf-uploads-"


def use_private_folder(keep_seconds: float = 60 * KEEP_MINUTES) -> Path:
    """Have Gradio write to a new folder that only we can read, and keep emptying it."""
    parent = Path(os.environ.get("GRADIO_TEMP_DIR") or tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=_FOLDER_PREFIX, dir=parent)).resolve()
    os.environ["GRADIO_TEMP_DIR"] = gradio.mcp.DEFAULT_TEMP_DIR = str(folder)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)

    def keep_sweeping() -> None:
        while True:
            # The sibling folders too: a server that was killed could not empty its own.
            for other in parent.glob(f"{_FOLDER_PREFIX}*"):
                age = keep_seconds if other.name == folder.name else 60 * KEEP_MINUTES
                _sweep(other, time.time() - 0.9 * age)
            time.sleep(0.05 * keep_seconds)

    threading.Thread(target=keep_sweeping, daemon=True).start()
    return folder


def _sweep(folder: Path, before: float) -> None:
    if folder.is_symlink():
        return
    for parent, subfolders, files in os.walk(folder, topdown=False):
        for path in (Path(parent, name) for name in (*files, *subfolders)):
            with suppress(OSError):
                if path.lstat().st_mtime < before:
                    path.rmdir() if path.is_dir() else path.unlink()


def uploaded(path: str) -> Path:
    """The upload at a path that a client named."""
    file = Path(path).resolve()
    if not file.is_relative_to(Path(get_upload_folder()).resolve()) or not file.is_file():
        raise refusal(
            f"That upload is gone: files are deleted within {KEEP_MINUTES} minutes. Send it again."
        )
    return file


def check_batch(files: list[Any]) -> None:
    if not 1 <= len(files) <= MAX_BATCH:
        raise refusal(f"A batch holds from 1 to {MAX_BATCH} files, not {len(files)}.")


def refusal(message: str) -> gr.Error:
    """An error for the client. Gradio shows it as HTML, so the text is escaped."""
    return gr.Error(html.escape(message, quote=False), print_exception=False)


def upload_field(**options: Any) -> gr.File:
    """A file input of the API that takes uploads only: a URL would make us download."""
    field = gr.File(visible=False, **options)

    async def accept(path: str) -> str:
        if path.startswith(("http://", "https://")):
            raise refusal(
                "URLs are not fetched. Upload the file, or send it as a data URI over MCP."
            )
        return str(uploaded(path))

    field.async_move_resource_to_block_cache = accept
    return field
