"""The page, driven in Chromium."""

import json
import shutil

import pytest
import skimage.data
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from support import astronaut, crowd, encoded

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
]
HOSTILE_NAME = "=<img src=x onerror=alert(1)>${1}{{2}}.png"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def page(browser, address):
    page, faults = browser.new_page(viewport={"width": 1440, "height": 1000}), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    ours = (address, "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(ours) or faults.append(request.url))
    page.goto(address)
    expect(page.locator(".verdict h2")).to_contain_text("No sign of forgery found")
    yield page
    page.close()
    assert not faults


def as_file(content, name):
    return {"name": name, "mimeType": "image/png", "buffer": content}


def upload(page, content, name="photo.png"):
    page.set_input_files("#check input[type=file]", as_file(content, name))
    expect(page.locator("#check .result")).to_contain_text(name)


def row(page, name):
    return page.locator(f"button.part[data-value={name}]")


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_role("button", name=label).click()
    return download.value.path().read_text(encoding="utf-8-sig")


def test_an_upload_gives_pythons_report_and_its_name_stays_text(page, detector):
    content = encoded(astronaut(), "JPEG", quality=70)
    upload(page, content, HOSTILE_NAME)
    expect(page.locator(".stage rect[data-value=nose]")).to_be_visible()
    page.get_by_text("Methods and threshold").click()
    expected = detector(content).to_dict() | {"source": HOSTILE_NAME}
    assert json.loads(downloaded(page, "Download the report")) == expected


@pytest.mark.parametrize(
    ("button", "hidden", "kept"),
    [("Mask", "mouth", "left_eye"), ("Sunglasses", "left_eye", "mouth")],
)
def test_a_cover_makes_the_detector_drop_parts(page, button, hidden, kept):
    page.get_by_role("button", name=button).click()
    expect(row(page, hidden)).to_contain_text("hidden, so ignored")
    expect(row(page, kept)).to_have_attribute("aria-pressed", "true")
    expect(page.locator("figcaption > b")).to_have_text(["Before", "After"])
    page.get_by_role("button", name="Reset").click()
    expect(row(page, hidden)).to_have_attribute("aria-pressed", "true")


def test_the_brush(page):
    mouth = page.locator("rect[data-value=mouth]").bounding_box()
    page.get_by_role("button", name="Brush").click()
    page.mouse.move(mouth["x"], mouth["y"] + mouth["height"] / 2)
    page.mouse.down()
    page.mouse.move(mouth["x"] + mouth["width"], mouth["y"] + mouth["height"] / 2, steps=5)
    page.mouse.up()
    expect(row(page, "mouth")).to_contain_text("hidden, so ignored")


def test_a_part_is_left_out_by_click_and_taken_back_by_keyboard(page):
    page.locator("rect[data-value=mouth]").click()
    expect(row(page, "mouth")).to_contain_text("left out by you")
    row(page, "mouth").press("Enter")
    expect(row(page, "mouth")).to_have_attribute("aria-pressed", "true")
    expect(row(page, "mouth")).to_be_focused()


def test_the_heat_map_and_the_fold(page):
    page.get_by_role("button", name="Heat map").click()
    expect(page.locator("image.heat")).to_be_visible()
    page.get_by_text("Methods and threshold").click()
    page.get_by_role("button", name="Part classifiers").click()
    expect(row(page, "left_eyebrow")).to_contain_text("not read by this method")
    page.get_by_role("slider").fill("0.95")
    expect(row(page, "nose")).to_contain_text("hidden")


def test_a_second_face_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 844})
    upload(page, encoded(crowd(2)))
    page.get_by_role("button", name="Face 2").click()
    expect(page.locator(".scope")).to_have_text("Face 2")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (encoded(Image.fromarray(skimage.data.coffee())), "No face found"),
        (encoded(astronaut())[:5000], "cut off"),
        (b"", "empty"),
        (
            encoded(astronaut(), "JPEG", xmp=b'DigitalSourceType="trainedAlgorithmicMedia"'),
            "made with AI",
        ),
    ],
    ids=["no face", "cut off", "empty", "declared"],
)
def test_other_outcomes(page, content, words):
    upload(page, content)
    expect(page.locator(".verdict").first).to_contain_text(words)


def test_paste_and_camera(page):
    page.evaluate(
        """() => {
          const clipboardData = new DataTransfer();
          clipboardData.items.add(new File(["junk"], "pasted.png"));
          document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }"""
    )
    expect(page.locator(".verdict")).to_contain_text("pasted.png")
    page.get_by_role("button", name="Camera").click()
    page.wait_for_function("document.querySelector('video').videoWidth > 0")
    page.get_by_role("button", name="Take the photo").click()
    expect(page.locator("#check .result")).to_contain_text("camera.png")


def test_the_batch_tab(page):
    page.get_by_role("tab", name="Batch").click()
    files = [as_file(b"junk", "bad.png"), as_file(encoded(crowd(2)), HOSTILE_NAME)]
    page.set_input_files("#batch input[type=file]", files)
    names = page.locator("#batch tbody td:first-child")
    expect(names).to_have_text(["bad.png", HOSTILE_NAME])
    page.get_by_role("button", name="Faces").click()
    expect(names).to_have_text([HOSTILE_NAME, "bad.png"])
    assert f"'{HOSTILE_NAME}" in downloaded(page, "Download CSV")
    assert [len(report["faces"]) for report in json.loads(downloaded(page, "Download JSON"))] == [
        0,
        2,
    ]


def test_the_about_tab(page):
    page.get_by_role("tab", name="About").click()
    expect(page.locator(".about").first).to_contain_text("DFDC")
