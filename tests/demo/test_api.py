import asyncio
import base64
import io
import json
import socket
import sys
import time
import zipfile
from http.client import HTTPConnection

import httpx
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from support import ROOT, astronaut, serving


@pytest.fixture(scope="module")
def client(address):
    return Client(address, verbose=False)


def test_only_the_two_endpoints_are_listed(client):
    endpoints = client.view_api(return_format="dict")["named_endpoints"]
    assert set(endpoints) == {"/analyze", "/analyze_batch"}
    names = [parameter["parameter_name"] for parameter in endpoints["/analyze"]["parameters"]]
    assert names == ["file", "threshold", "method", "exclude"]


def test_the_api_gives_pythons_report(client, detector, tmp_path):
    astronaut().convert("CMYK").save(file := tmp_path / "photo.jpg", quality=80)
    for options in ({}, {"threshold": 0.7, "method": "parts", "exclude": ["nose"]}):
        expected = detector(file, **options).to_dict() | {"source": "photo.jpg"}
        assert client.predict(handle_file(file), api_name="/analyze", **options) == expected


def test_a_bad_file_does_not_stop_a_batch(client, portrait_file, tmp_path):
    (empty := tmp_path / "empty.jpg").touch()
    bad, good = client.predict(
        [handle_file(empty), handle_file(portrait_file)], api_name="/analyze_batch"
    )
    assert (bad["error"], len(good["faces"])) == ("The file is empty.", 1)


def test_an_oversized_batch_is_refused(client, tmp_path):
    (file := tmp_path / "x.jpg").write_bytes(b"x")
    with pytest.raises(AppError, match="200 files"):
        client.predict([handle_file(file)] * 201, api_name="/analyze_batch")


@pytest.mark.parametrize("route", ["upload", "queue/join", "mcp/", "call/analyze"])
def test_an_oversized_request_is_refused_before_it_is_sent(address, route):
    connection = HTTPConnection(address.removeprefix("http://"), timeout=20)
    connection.request("POST", f"/gradio_api/{route}", headers={"Content-Length": str(10**9)})
    assert connection.getresponse().status == 413


def call_with_path(address, path):
    file = {"path": path, "meta": {"_type": "gradio.FileData"}}
    url = f"{address}/gradio_api/call/analyze"
    event = httpx.post(url, json={"data": [file, 0.5, "fused", []]}).json()["event_id"]
    return httpx.get(f"{url}/{event}", timeout=60).text


def test_no_upload_or_server_file_is_handed_out(address, portrait_file):
    [path] = httpx.post(
        f"{address}/gradio_api/upload", files={"files": portrait_file.read_bytes()}
    ).json()
    assert "event: complete" in call_with_path(address, path)
    for wanted in (path, ROOT / "app.py"):
        assert httpx.get(f"{address}/gradio_api/file={wanted}").status_code == 403
    assert "event: error" in call_with_path(address, str(portrait_file))


def test_urls_are_not_fetched(address):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert "URLs are not fetched" in call_with_path(
            address, f"http://127.0.0.1:{listener.getsockname()[1]}/a.png"
        )


def test_the_source_can_be_downloaded(address):
    archive = zipfile.ZipFile(io.BytesIO(httpx.get(f"{address}/source.zip").content))
    assert {"app.py", "LICENSE", "fpdf_hf/detector.py"} <= set(archive.namelist())


def test_the_mcp_tool(address, portrait_file, portrait_report):
    picture = f"data:image/png;base64,{base64.b64encode(portrait_file.read_bytes()).decode()}"

    async def call():
        async with (
            streamable_http_client(f"{address}/gradio_api/mcp/") as (reader, writer, *_),
            ClientSession(reader, writer) as session,
        ):
            await session.initialize()
            names = [tool.name for tool in (await session.list_tools()).tools]
            return names, await session.call_tool("analyze", {"file": picture})

    names, result = asyncio.run(call())
    assert names == ["analyze", "analyze_batch"]
    assert str(portrait_report.fake_probability) in json.dumps(result.content[0].text)


def test_uploads_and_their_copies_are_deleted(portrait_file, tmp_path):
    script = (
        "from fpdf_hf import DeepfakeDetector; from fpdf_hf.demo.server import serve\n"
        "serve(DeepfakeDetector.from_pretrained(), keep_seconds=6)"
    )

    def stored():
        return [file for file in tmp_path.rglob("*") if file.is_file()]

    with serving(sys.executable, "-c", script, env={"TMPDIR": str(tmp_path)}) as address:
        before = stored()
        Client(address, verbose=False).predict(handle_file(portrait_file), api_name="/analyze")
        assert stored() != before
        deadline = time.monotonic() + 60
        while stored() != before and time.monotonic() < deadline:
            time.sleep(0.3)
        assert stored() == before
    assert not list(tmp_path.glob("fpdf-hf-uploads-*"))
