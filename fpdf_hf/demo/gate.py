"""What every request passes before it reaches Gradio."""

import io
import zipfile
from functools import cache
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..models.reading import MAX_BYTES
from ..results import project_file

SOURCE_ROUTE = "/source.zip"
# Room for one file of the largest size in base64, as MCP sends it.
_LARGEST_REQUEST = int(1.4 * MAX_BYTES)
_LARGEST_EVENT = 2_000_000
_FILE_ROUTES = ("/gradio_api/upload", "/gradio_api/mcp")
# Nothing that we show comes from these, and they would hand out uploads or fetch addresses.
_CLOSED_ROUTES = (
    "/gradio_api/file",
    "/gradio_api/proxy",
    "/gradio_api/deep_link",
    "/file=",
    "/file/",
)


class Gate:
    """Refuses oversized requests before they are read, and serves no stored file."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        path, received = scope["path"], 0
        limit = _LARGEST_REQUEST if any(route in path for route in _FILE_ROUTES) else _LARGEST_EVENT
        too_large = (
            f"The request is too large. A file may have {MAX_BYTES // 10**6} MB, sent as an upload."
        )

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise HTTPException(413, too_large)
            return message

        app = self.app
        if any(route in path for route in _CLOSED_ROUTES):
            app = PlainTextResponse("This server hands out no files.", 403)
        elif int(dict(scope["headers"]).get(b"content-length", 0)) > limit:
            app = PlainTextResponse(too_large, 413)
        elif path.endswith(SOURCE_ROUTE):
            app = Response(_source_archive(), media_type="application/zip")
        await app(scope, counted, send)


@cache
def _source_archive() -> bytes:
    """The running code, which the AGPL entitles every visitor to."""
    package, buffer = Path(__file__).parents[1], io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for folder in (package, project_file("hub_cards")):
            for file in sorted(folder.rglob("*")):
                if file.suffix in (".py", ".js", ".css", ".html", ".md", ".csv"):
                    archive.write(file, file.relative_to(folder.parent))
        for name in ("app.py", "requirements.txt", "LICENSE"):
            archive.write(project_file(name), name)
    return buffer.getvalue()
