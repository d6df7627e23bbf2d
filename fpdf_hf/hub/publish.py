"""Creating or updating the model repositories and the Space on the Hugging Face Hub."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx2
from huggingface_hub import HfApi, SpaceHardware, get_token
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import validate_repo_id

from .export import SPACE, WHOLE, export
from .wiring import wire

_REFUSALS = {
    401: "the token is not valid; log in again with `hf auth login`",
    402: "this needs a paid plan, or credit for the hardware",
    403: "the token may not write to this namespace",
    429: "too many requests; wait, and run the command again",
}


class PublishError(ValueError):
    """The Hub cannot be published to; the message says what to do."""


def publish(
    namespace: str,
    model: str | None = None,
    results_file: Path | None = None,
    *,
    public: bool = False,
    hardware: str | None = None,
    dry_run: bool = False,
) -> Iterator[str]:
    """Export afresh and upload, yielding a line per repository."""
    validate_repo_id(f"{namespace}/{WHOLE}")
    if hardware and hardware not in (known := [choice.value for choice in SpaceHardware]):
        raise PublishError(f"Unknown hardware {hardware!r}. Choose from: {', '.join(known)}.")
    if not dry_run and not get_token():
        raise PublishError("No Hub token. Run `hf auth login`, or set HF_TOKEN to a write token.")
    with tempfile.TemporaryDirectory() as scratch:
        folders = export(Path(scratch), model, results_file, namespace)
        if public:
            (folders[-1] / "fpdf_hf" / "weights" / "model.safetensors").unlink()
        if dry_run:
            yield from (_plan(f"{namespace}/{f.name}", f, public, hardware) for f in folders)
            return
        try:
            yield from _upload(namespace, folders, public, hardware)
        except HfHubHTTPError as error:
            status = error.response.status_code
            cause = _REFUSALS.get(status) or error.server_message or "no reason was given"
            cause = cause.replace(get_token() or "", "[token]")
            raise PublishError(f"The Hub refused with status {status}: {cause}.") from None
        except httpx2.TransportError:
            raise PublishError(
                "The Hub cannot be reached. Run the command again to go on."
            ) from None


def _plan(repository: str, folder: Path, public: bool, hardware: str | None) -> str:
    sizes = [file.stat().st_size for file in folder.rglob("*") if file.is_file()]
    wish = f", on {hardware}" if hardware and folder.name == SPACE else ""
    visibility = "public" if public else "private"
    content = f"{len(sizes)} files, {sum(sizes) / 1e6:.0f} MB"
    return f"Would upload {repository}: {visibility}, {content}{wish}"


def _upload(
    namespace: str, folders: list[Path], public: bool, hardware: str | None
) -> Iterator[str]:
    api = HfApi()
    for folder in folders:
        repository, is_space = f"{namespace}/{folder.name}", folder.name == SPACE
        kind = "space" if is_space else "model"
        options: dict[str, Any] = (
            {"space_sdk": "gradio", "space_hardware": hardware} if is_space else {}
        )
        url = api.create_repo(
            repository, repo_type=kind, private=not public, exist_ok=True, **options
        )
        private = api.repo_info(repository, repo_type=kind).private
        if not private and not public:
            raise PublishError(f"{repository} is public already. Add --public to update it.")
        commit = api.upload_folder(
            repo_id=repository,
            repo_type=kind,
            folder_path=folder,
            commit_message="Publish with fpdf-hf",
            # Stale code and weights go; anything else that the owner added stays.
            delete_patterns=["fpdf_hf/*", "hub_cards/*"] if is_space else None,
        )
        if private and public:
            api.update_repo_settings(repository, repo_type=kind, private=False)
        if folder.name == WHOLE:
            wire(folder.with_name(SPACE), repository, commit.oid, private=not public)
        if is_space and hardware:
            api.request_space_hardware(repository, SpaceHardware(hardware))
        yield f"{url} at {commit.oid}"
