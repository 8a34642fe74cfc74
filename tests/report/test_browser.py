import pytest
from chromium import CONTRAST, MARKUP
from report.scripts import delivered, dialogue, research, tree

from socratic.report.page import write_report


@pytest.mark.parametrize("script", [research, delivered, dialogue])
def test_outside_text_stays_text_and_the_page_fits_every_screen(browser, tmp_path, script):
    report = write_report(script(tmp_path, MARKUP).folder)
    requests, complaints = [], []
    with browser.new_page() as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(report.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.locator("script, img, #planted, a:not([href^='#'])").count() == 0
        assert "<script>document.title='ran'</script>" in page.inner_text("main")
        assert (requests, complaints) == ([report.as_uri()], [])
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
        backgrounds = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
            assert page.evaluate(CONTRAST) >= 4.5
        assert len(backgrounds) == 2


@pytest.fixture(scope="module")
def without_scripts(browser, tmp_path_factory):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(write_report(research(tmp_path_factory.mktemp("report")).folder).as_uri())
        yield page


def test_the_table_leads_to_an_experiment_and_its_log_without_scripts(without_scripts):
    page = without_scripts
    page.click("#overview a:has-text('Size drives price')")
    assert page.is_visible(":target >> text=How skewed is the price?")
    assert not page.is_visible(":target >> text=first log")
    page.click(":target .log summary")
    assert page.is_visible(":target >> text=first log")


def test_the_plot_draws_a_lower_score_lower(without_scripts):
    marks = without_scripts.locator(".chart .validation .point g circle").all()
    first, second, third = (mark.bounding_box() for mark in marks)
    assert first["x"] < second["x"] < third["x"]
    assert first["y"] < third["y"] < second["y"]


def test_the_top_of_a_finished_run_fits_one_screen(browser, tmp_path):
    with browser.new_page(viewport={"width": 1280, "height": 720}) as page:
        page.goto(write_report(delivered(tmp_path).folder).as_uri())
        top = page.locator(".top").bounding_box()
        assert page.locator(".top > section").count() == 5 and top["y"] + top["height"] <= 720


def test_a_large_tree_opens_with_its_best_in_view(browser, tmp_path):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(write_report(tree(tmp_path).folder).as_uri())
        box, best = (page.locator(f"#tree {each}").bounding_box() for each in (".scroll", ".best"))
        assert box["x"] < best["x"] <= box["x"] + box["width"] - best["width"]
        assert box["y"] < best["y"] <= box["y"] + box["height"] - best["height"]
