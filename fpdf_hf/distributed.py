"""Scanning a folder or bucket to Parquet with Ray Data (the `ray` extra)."""

import json
from dataclasses import replace
from typing import Any

import pyarrow as pa
import ray.data

from .detector import DeepfakeDetector
from .models.reading import SUFFIXES
from .output import summary

SCHEMA = pa.schema(
    {
        "source": pa.string(),
        "verdict": pa.string(),
        "fake_probability": pa.float64(),
        "declares_generated": pa.bool_(),
        "faces": pa.int64(),
        "error": pa.string(),
        "report": pa.string(),
    }
)


class _Worker:
    def __init__(self, model: str | None) -> None:
        self.detector = DeepfakeDetector.from_pretrained(model)

    def __call__(self, files: pa.Table) -> pa.Table:
        reports = self.detector(files["bytes"].to_pylist())
        named = (
            replace(r, source=path)
            for r, path in zip(reports, files["path"].to_pylist(), strict=True)
        )
        rows = [summary(report) | {"report": json.dumps(report.to_dict())} for report in named]
        return pa.Table.from_pylist(rows, SCHEMA)


def scan_to_parquet(
    source: str, target: str, workers: int = 1, model: str | None = None, **resources: Any
) -> None:
    """Judge every picture below `source`; `resources`, such as `num_gpus=1`, are per worker."""
    suffixes = [suffix[1:] for suffix in SUFFIXES]
    files = ray.data.read_binary_files(source, include_paths=True, file_extensions=suffixes)
    files.map_batches(
        _Worker,
        fn_constructor_args=(model,),
        batch_format="pyarrow",
        batch_size=32,
        compute=ray.data.ActorPoolStrategy(size=workers),
        **resources,
    ).write_parquet(target)
