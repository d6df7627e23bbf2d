"""Where the package keeps files."""

import os
from pathlib import Path

from platformdirs import user_cache_path, user_data_path


def data_dir() -> Path:
    """The corpus."""
    return Path(os.environ.get("FPDF_HF_DATA") or user_data_path("fpdf-hf"))


def cache_dir() -> Path:
    """Converted graphs, which can always be made again."""
    return Path(os.environ.get("FPDF_HF_CACHE") or user_cache_path("fpdf-hf"))
