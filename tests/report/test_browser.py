"""The page in a real browser, with no network."""

import shutil

import numpy as np
import pytest
from PIL import Image

import jaxufl

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="There is no Chromium on the PATH.")

MARKUP = "<img src=x onerror=alert(1)> &amp; '猫'"


def test_pointing_at_the_map_shows_a_rows_name_and_picture(tmp_path, digits):
    playwright = pytest.importorskip("playwright.sync_api")
    for index, (pixels, digit) in enumerate(zip(digits[0][:80], digits[1], strict=False)):
        folder = tmp_path / "images" / ["<b>even", "odd"][digit % 2]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(15 * pixels.reshape(8, 8))).save(folder / f"{index}{MARKUP}.png")
    result = jaxufl.sweep(tmp_path / "images", methods="pca", ks=8, repeats=1, out=tmp_path / "run")

    with playwright.sync_playwright() as driver:
        page, events = driver.chromium.launch(executable_path=CHROMIUM).new_context(offline=True).new_page(), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda found: events.append(found))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or events.append(request))
        page.goto((tmp_path / "run" / "report.html").as_uri())
        assert page.locator("#pointed").is_hidden()
        tiles = set()
        for row in (0, 57):
            page.locator("#map circle").nth(row).hover(force=True)
            assert page.locator("#pointed strong").inner_text() == result.rows["id"][row]
            tiles.add(page.locator("#pointed .picture").evaluate("picture => picture.style.backgroundPosition"))
        assert len(tiles) == 2 and page.locator("#pointed .picture").is_visible()
        assert page.locator("b, img[src=x]").count() == 0 and events == []
