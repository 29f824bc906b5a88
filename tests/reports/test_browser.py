import shutil
from io import BytesIO

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from playwright.sync_api import sync_playwright

from tests.reports.examples import evaluation
from twinbeat.reports.blocks import Paragraph, Picture, Table
from twinbeat.reports.html import to_html
from twinbeat.reports.quality_report import report

CHROMIUM = shutil.which("chromium")
QUIET = ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
PHONE = {"width": 360, "height": 740}
LONG = "x" * 90
OVERFLOWING = """() => [...document.querySelectorAll('body *')]
    .filter(each => each.getBoundingClientRect().right > document.documentElement.clientWidth)
    .map(each => each.outerHTML.slice(0, 80))"""
LINES = """cell => { const text = document.createRange(); text.selectNodeContents(cell);
    return text.getClientRects().length }"""
COLOURS = """() => ['color', 'backgroundColor']
    .map(name => getComputedStyle(document.body)[name].match(/\\d+/g).map(Number))"""


@pytest.fixture(scope="module")
def blocks():
    return list(report(evaluation("accepted")))


def luminance(colour):
    colour = np.asarray(colour)
    linear = np.where(colour <= 0.04045, colour / 12.92, ((colour + 0.055) / 1.055) ** 2.4)
    return linear @ (0.2126, 0.7152, 0.0722)


def contrast(one, other):
    dark, light = sorted(map(luminance, (one, other)))
    return (light + 0.05) / (dark + 0.05)


@pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
def test_a_report_fits_a_phone_and_follows_its_theme(blocks):
    awkward = [
        Paragraph(LONG),
        Table([LONG, "b"], [[LONG[:45], LONG]]),
        Table(list("abcdefghijkl"), [["1,234"] * 12]),
        Table(
            ["cluster", "size", "share of volume", "stability"], [["0", "1,144", "5.8%", "0.27"]]
        ),
    ]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page()
        page.set_viewport_size(PHONE)
        page.set_content(to_html(LONG, [*blocks, *awkward]))
        assert page.evaluate(OVERFLOWING) == []
        assert page.get_by_text("1,144").evaluate(LINES) == 1
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            text, background = np.array(page.evaluate(COLOURS)) / 255
            assert contrast(text, background) > 7
            assert (luminance(background) < 0.1) == (scheme == "dark")


def test_a_picture_shows_on_a_light_and_on_a_dark_page(blocks):
    pixels = imread(BytesIO(next(each for each in blocks if isinstance(each, Picture)).png))
    assert pixels[0, 0, 3] == 0
    colours, counts = np.unique(pixels[pixels[..., 3] == 1][:, :3], axis=0, return_counts=True)
    for colour in colours[counts > 200]:
        assert min(contrast(colour, to_rgb(page)) for page in ("white", "#14181f")) > 3
