"""Which weights a Space loads."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import get_token

_FILE_NAME = "model.json"


def wire(space: Path, repository: str, revision: str, private: bool) -> None:
    wiring = {"name_or_path": repository, "revision": revision, "private": private}
    (space / _FILE_NAME).write_text(json.dumps(wiring, indent=2) + "\n")


def wired_model(space: Path) -> dict[str, Any]:
    """Arguments for `from_pretrained`; none where the weights beside the app are to be used.

    A private Space carries a copy of its model, so that it runs without being given a token.
    """
    if not (space / _FILE_NAME).exists():
        return {}
    wiring = json.loads((space / _FILE_NAME).read_text())
    return {} if wiring.pop("private") and not get_token() else wiring
