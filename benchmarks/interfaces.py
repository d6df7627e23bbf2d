"""Time each interface on small and large inputs: `python benchmarks/interfaces.py [FILES]`."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from gradio_client import Client, handle_file
from harness import COMMAND, cluttered, demo, jpeg, portrait, sideways_jpeg
from PIL import Image
from playwright.sync_api import sync_playwright

from fpdf_hf import DeepfakeDetector

QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# From an action to the frame after the result has changed.
UNTIL_PAINTED = """action => { window.painted = new Promise(done => {
  let start;
  document.addEventListener(action, () => (start = performance.now()), {capture: true, once: true});
  new MutationObserver(() => requestAnimationFrame(() => done(performance.now() - start)))
    .observe(document.querySelector("#check .result"), {childList: true});
})}"""


def milliseconds(work, rounds=15):
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return round(statistics.median(times))


def command(*arguments, **env):
    subprocess.run([COMMAND, *arguments], env=os.environ | env, capture_output=True, check=True)


def in_page(page, action, act):
    times = []
    for _ in range(3):
        page.evaluate(UNTIL_PAINTED, action)
        act()
        times.append(page.evaluate("window.painted"))
    return round(statistics.median(times))


def upload_afresh(page, file):
    # The page remembers its last upload, so each round needs different bytes.
    file.write_bytes(file.read_bytes() + b" ")
    page.set_input_files("#check input[type=file]", file)


def time_pictures(files):
    detector = DeepfakeDetector.from_pretrained()
    with demo() as (address, _), sync_playwright() as playwright:
        client = Client(address, verbose=False)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=QUIET_BROWSER
        )
        (page := browser.new_page()).goto(address)
        page.wait_for_selector(".verdict")
        print("ms: decoding, Python, API, page")
        for name, file in files.items():
            print(
                f"{name} ({len(detector(file).faces)} faces)",
                milliseconds(lambda file=file: Image.open(file).load()),
                milliseconds(partial(detector, file)),
                milliseconds(partial(client.predict, handle_file(file), api_name="/analyze"), 3),
                in_page(page, "change", partial(upload_afresh, page, file)),
            )
        print("part click", in_page(page, "click", partial(page.click, "button[data-value=mouth]")))


def time_folder(file, folder, count):
    folder.mkdir()
    for index in range(count):
        os.link(file, folder / f"{index}.jpg")
    start, memory = time.perf_counter(), []
    with subprocess.Popen([COMMAND, "scan", folder], stdout=subprocess.PIPE) as scan:
        for index, _ in enumerate(scan.stdout):
            if index % (count // 5) == count // 10:
                memory.append(psutil.Process(scan.pid).memory_info().rss // 10**6)
    print(
        f"folder of {count}: {time.perf_counter() - start:.0f} s; memory along the way {memory} MB"
    )


def main(count=5000):
    pictures = {
        "avatar, 200 px": jpeg(portrait(200)),
        "portrait, 1024 px": jpeg(portrait(1024)),
        "12 megapixels": jpeg(portrait(4000, 3000)),
        "12 megapixels, cluttered": jpeg(cluttered(4000, 3000)),
        "12 megapixels, sideways, with a profile": sideways_jpeg(portrait(4000, 3000)),
        "48 megapixels": jpeg(portrait(8000, 6000)),
        "48 megapixels, cluttered": jpeg(cluttered(8000, 6000)),
        "group of 30": jpeg(np.tile(portrait(400), (5, 6, 1))),
    }
    with tempfile.TemporaryDirectory() as scratch:
        files = {name: Path(scratch, f"{index}.jpg") for index, name in enumerate(pictures)}
        for name, content in pictures.items():
            files[name].write_bytes(content)
        scan = partial(command, "scan", files["portrait, 1024 px"], FPDF_HF_CACHE=scratch)
        print("--help", milliseconds(partial(command, "--help")))
        print("first scan ever", milliseconds(scan, 1), "later scans", milliseconds(scan, 1))
        time_pictures(files)
        time_folder(files["portrait, 1024 px"], Path(scratch, "many"), count)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
