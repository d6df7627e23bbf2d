import json
import sys
import tomllib
import zipfile

from support import ROOT, run, without_our_package

from fpdf_hf.detector import SHIPPED_WEIGHTS
from fpdf_hf.results import load_results, render


def test_requirements_are_the_projects_dependencies():
    lines = (ROOT / "requirements.txt").read_text().splitlines()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert [line for line in lines if not line.startswith("#")] == project["dependencies"]


def test_the_weights_fit_their_budget():
    assert sum(file.stat().st_size for file in SHIPPED_WEIGHTS.iterdir()) <= 50_000_000


def test_the_docs_quote_the_results_file():
    results = load_results()
    assert (ROOT / "docs" / "results.md").read_text() == render("results.md", results=results)
    for template in ("_accuracy.md", "_limits.md"):
        assert render(template, results=results) in (ROOT / "README.md").read_text()


def test_the_wheel_judges_and_exports_with_no_download(portrait_file, portrait_report, tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    script = f"""
import fpdf_hf, json, pathlib
from fpdf_hf.hub.export import export
assert pathlib.Path(fpdf_hf.__file__).is_relative_to({str(tmp_path)!r})
assert (export(pathlib.Path("out"))[-1] / "app.py").exists()
print(json.dumps(fpdf_hf.DeepfakeDetector.from_pretrained(device="cpu")({str(portrait_file)!r}).to_dict()))
"""
    offline = without_our_package(tmp_path) | {
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(tmp_path / "hf"),
    }
    done = run(sys.executable, "-c", script, env=offline, cwd=tmp_path / "site")
    assert json.loads(done.stdout) == portrait_report.to_dict()
