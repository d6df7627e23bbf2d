import os

import pytest
from hypothesis import settings
from support import astronaut

from fpdf_hf import DeepfakeDetector

os.environ |= {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1"}
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    os.environ["FPDF_HF_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["FPDF_HF_DATA"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session")
def detector(_own_folders):
    return DeepfakeDetector.from_pretrained(device="cpu")


@pytest.fixture(scope="session")
def portrait_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("pictures") / "astronaut.png"
    astronaut().save(file)
    return file


@pytest.fixture(scope="session")
def portrait_report(detector, portrait_file):
    return detector(portrait_file)
