import json
import sys

import pytest
from gradio_client import Client, handle_file
from hub_server import TOKEN, loopback_hub
from support import COMMAND, run, serving, without_our_package


@pytest.fixture
def hub(tmp_path):
    with loopback_hub() as server:
        server.env = {
            "HF_ENDPOINT": server.url,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HOME": str(tmp_path / "hf"),
            "HF_TOKEN": TOKEN,
        }
        yield server


def publish(hub, *arguments, code=0, **env):
    done = run(COMMAND, "publish", *arguments, env=hub.env | env, code=code)
    assert TOKEN not in done.stdout + done.stderr and "Traceback" not in done.stderr
    return done


def test_a_dry_run_needs_no_token_and_sends_nothing(hub):
    assert publish(hub, "me", "--dry-run", HF_TOKEN="").stdout.count("private") == 9
    assert not hub.repositories


@pytest.mark.parametrize(
    ("namespace", "token", "words"),
    [
        ("me", "", "No Hub token"),
        ("me", "hf_wrong", "not valid"),
        ("forbidden", TOKEN, "may not write"),
    ],
)
def test_refusals_are_explained(hub, namespace, token, words):
    assert words in publish(hub, namespace, code=2, HF_TOKEN=token).stderr


def test_publish_download_and_start_the_space(hub, portrait_file, portrait_report, tmp_path):
    publish(hub, "me", "--hardware", "zero-a10g")
    model, space = hub.repositories["me/fpdf-hf"], hub.repositories["me/fpdf-hf-demo"]
    assert [repository.private for repository in hub.repositories.values()] == [True] * 9
    assert space.hardware == "zero-a10g"

    publish(hub, "me", "--public")
    assert not any(repository.private for repository in hub.repositories.values())
    assert len(model.commits) == 2, "unchanged files make no new commit"
    assert "public already" in publish(hub, "me", code=2).stderr

    files = space.at("main")[1]
    assert json.loads(files["model.json"])["revision"] == model.head
    assert "fpdf_hf/weights/model.safetensors" not in files
    for path, content in files.items():
        (file := tmp_path / "space" / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)

    stranger = hub.env | without_our_package(tmp_path) | {"HF_TOKEN": ""}
    script = (
        "from transformers import pipeline\n"
        "detect = pipeline('face-forensics', 'me/fpdf-hf', trust_remote_code=True)\n"
        f"print(detect({str(portrait_file)!r})['verdict'])"
    )
    assert (
        run(sys.executable, "-c", script, env=stranger, cwd=tmp_path).stdout.strip()
        == portrait_report.verdict
    )
    with serving(sys.executable, "app.py", env=stranger, cwd=tmp_path / "space") as address:
        report = Client(address, verbose=False).predict(
            handle_file(portrait_file), api_name="/analyze"
        )
    assert report["faces"] == portrait_report.to_dict()["faces"]
