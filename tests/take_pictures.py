"""Take the pictures under docs/ from a new run of the demo: `python tests/take_pictures.py`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import chromium
from web.serving import served

DOCS = Path(__file__).parents[1] / "docs"
SCREEN = {"viewport": {"width": 1280, "height": 800}, "device_scale_factor": 1.5}


def main():
    with tempfile.TemporaryDirectory() as home:
        run = Path(home, "runs", "demo")
        demo = [sys.executable, "-m", "socratic", "demo", "--quiet", "--out", "runs/demo"]
        subprocess.run(demo, cwd=home, check=True, stdout=subprocess.DEVNULL)
        with chromium.launch() as browser, served(run) as address:
            page = browser.new_page(**SCREEN)
            page.goto(address)
            _down_to(page, ".top", DOCS / "web.png")
            page.goto((run / "report.html").as_uri())
            _down_to(page, "#holdout-plots", DOCS / "report.png")


def _down_to(page, selector, path):
    box = page.locator(selector).bounding_box()
    size = {"width": SCREEN["viewport"]["width"], "height": box["y"] + box["height"] + 10}
    page.screenshot(path=path, full_page=True, clip={"x": 0, "y": 0, **size})


if __name__ == "__main__":
    main()
