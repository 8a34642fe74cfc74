from contextlib import contextmanager

import pytest
from chromium import CONTRAST, MARKUP
from lab import WRITE, call, propose, write_table
from PIL import Image
from report.scripts import Script, dialogue, research
from web.serving import looking_live, served, served_by_thread

from socratic.run.folder import RunFolder
from socratic.run.result import read_result
from socratic.run.transcript import read_events

KEY_TOWARDS = """target => target === document.activeElement ? null
  : target.compareDocumentPosition(document.activeElement) & Node.DOCUMENT_POSITION_FOLLOWING
  ? "Shift+Tab" : "Tab"
"""


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page of a new server. No page may raise an error or call another address."""

    @contextmanager
    def visit(path="/", serve=served_by_thread):
        with serve(tmp_path / "runs") as home, browser.new_page(reduced_motion="reduce") as page:
            requests, errors = [], []
            page.set_default_timeout(90_000)
            page.on("request", lambda request: requests.append(request.url))
            page.on("pageerror", lambda error: errors.append(error))
            page.on("console", lambda line: "Policy" in line.text and errors.append(line.text))
            page.goto(home.replace("/?", f"{path}?"))
            yield page
            origin = home.partition("?")[0]
            assert (errors, [url for url in requests if not url.startswith(origin)]) == ([], [])

    return visit


def shows(page, text):
    page.get_by_text(text).filter(visible=True).first.wait_for()


def tab_to(page, selector):
    """Move the focus with Tab or Shift+Tab alone, once the last form has had its reply."""
    page.wait_for_selector("[aria-busy]", state="detached")
    for _ in range(200):
        if not (key := page.locator(selector).filter(visible=True).evaluate(KEY_TOWARDS)):
            return
        page.keyboard.press(key)
    pytest.fail(f"Tab never reaches {selector}")


def press(page, selector):
    tab_to(page, selector)
    page.keyboard.press("Enter")


def fill(page, selector, text):
    tab_to(page, selector)
    page.keyboard.type(text)


def test_outside_text_stays_text_and_each_page_fits_every_screen(visit, tmp_path):
    def check(page):
        shows(page, "document.title='ran'")
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.locator("body :is(script, img, #planted)").count() == 0
        for width, scheme in ((1280, "light"), (360, "dark")):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate(CONTRAST) >= 4.5

    with visit() as page:
        shows(page, "No runs yet")
        research(tmp_path / 'runs/"><b id=planted>', MARKUP).say("question", text=MARKUP)
        dialogue(tmp_path / "runs/talk", MARKUP)
        shows(page, "talk/run")
        check(page)
        for index in range(2):
            page.locator(".runs a").nth(index).click()
            page.wait_for_selector(".dock")
            check(page)
            page.click(".brand")
        table = write_table(tmp_path / "t.csv")
        table.write_text(table.read_text().replace("id,x", "<script>document.title='ran',x"))
        page.set_input_files("[required][type=file]", table)
        page.click("text=Choose the target")
        page.wait_for_selector("#task")
        check(page)


def test_an_update_keeps_the_place_the_open_sections_and_the_typed_text(visit, tmp_path):
    run = Script(tmp_path / "runs").start()
    for id in range(1, 23):
        run.plan(f"Idea {id}.").verdict().experiment(id, 1 / id)
    with looking_live(run.folder), visit("/runs/run") as page:
        assert page.locator("#chapter-1").count() == 0
        page.fill("#words", "A note\nof several\nlines")
        run.say("message", speaker="scientist", text="The last word.")
        shows(page, "The last word.")
        assert page.evaluate("document.body.scrollHeight - scrollY - innerHeight") < 2
        page.fill("#words", "")
        page.click("#overview a[href='#chapter-1']")
        page.click("#chapter-1 .log summary")
        page.click("#chapter-1 .exclude summary")
        page.fill("#chapter-1 [name=why]", "It lea")
        place = page.locator("#chapter-1").bounding_box()
        page.focus("#words")
        page.keyboard.type("Half a thou")

        run.plan("A later idea.").verdict()
        run.say("call", speaker="scientist", name="run_experiment", args={"command": "train"})
        run.folder.record(23).mkdir()
        (run.folder.record(23) / "log.txt").write_text("epoch 1\n" * 99 + "10%\r90%")
        shows(page, "Experiment 23 is running")
        assert page.inner_text("#log-23 pre").endswith("epoch 1\n90%")
        assert page.eval_on_selector("#log-23 pre", "log => log.scrollTop") > 1000
        run.experiment(23, 0.01)  # A new best changes every card.
        shows(page, "experiment 23, best")
        assert page.locator("#log-23").count() == 0
        assert page.locator("#chapter-1").bounding_box() == place
        assert page.is_visible("#chapter-1 .log pre")
        assert page.input_value("#chapter-1 [name=why]") == "It lea"
        assert page.input_value("#words:focus") == "Half a thou"


def test_a_draft_stays_with_what_it_was_typed_for(visit, tmp_path):
    run = Script(tmp_path / "runs").start({"advisor": "human"})
    with looking_live(run.folder), visit("/runs/run") as page:
        page.focus("#words")
        page.keyboard.type("Mind the")
        run.plan().say("question", text="The first plan?")
        shows(page, "The first plan?")
        page.keyboard.type(" leak.")
        page.fill("#reply", "Why a line?")
        page.reload()
        assert page.input_value("#words") == "Mind the leak."
        assert page.input_value("#reply") == "Why a line?"
        run.say("reply", text="[APPROVED]").plan().say("question", text="The second plan?")
        shows(page, "The second plan?")
        assert page.input_value("#reply") == ""
        assert page.inner_text("#unsent").endswith("not sent:\nWhy a line?")
        with page.expect_request(lambda request: "/steer/tell/" in request.url) as sent:
            page.press("#words", "Control+Enter")
        assert "Mind the leak." in sent.value.post_data


def test_the_table_form_keeps_its_choices_and_takes_the_first_click(visit, tmp_path):
    with visit() as page:
        page.set_input_files("[required][type=file]", write_table(tmp_path / "t.csv"))
        page.click("text=Choose the target")
        page.select_option("[name=target]", "y")
        page.fill("[name=goal]", "Be brief.")
        page.press("[name=goal]", "Control+Enter")  # Before the check has come back.
        shows(page, "there are new warnings")
        page.click("#task summary")
        page.fill("[name=encoding]", "utf-9")
        page.check("[name=no_header]")
        shows(page, "“Encoding” cannot be")
        page.go_back()
        page.go_forward()
        shows(page, "“Encoding” cannot be")
        page.fill("[name=encoding]", "")
        page.uncheck("[name=no_header]")
        shows(page, "The validation part is too small")
        assert page.locator(".bad:visible").count() == 0
        assert page.input_value("[name=target]") + page.input_value("[name=goal]") == "yBe brief."
        page.fill("[name=hours]", "1:99")
        page.fill("[name=drop]", "id")
        page.click("text=Start the run")
        shows(page, "“Hours” cannot be 1:99")


def test_a_reader_who_scrolled_back_or_picked_a_card_keeps_the_place(visit, tmp_path):
    run = Script(tmp_path / "runs").start().plan().verdict().experiment(1, 0.5)
    run.plan("The second.").verdict().experiment(2, 0.4).plan("The third.").verdict()
    run.say("call", speaker="scientist", name="run_experiment", args={"command": "train"})
    (log := run.folder.record(3) / "log.txt").parent.mkdir()
    log.write_text("".join(f"epoch {n}\n" for n in range(300)))
    with looking_live(run.folder), visit("/runs/run") as page:
        page.eval_on_selector("#log-3 pre", "log => log.scrollTop = 500")
        seen = page.inner_text("#log-3 pre")
        log.write_text("".join(f"epoch {n}\n" for n in range(400)))
        run.say("told", text="A first note.", inbox=1)
        shows(page, "A first note.")
        assert page.inner_text("#log-3 pre") == seen
        page.eval_on_selector("#log-3 pre", "log => log.scrollTop = log.scrollHeight")
        shows(page, "epoch 399")

        page.click("#overview a[href='#chapter-3']")
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        place = page.locator("#chapter-3").bounding_box()["y"]
        run.say("told", text="A second note.\n" * 20, inbox=2)
        shows(page, "A second note.")
        assert page.locator("#chapter-3").bounding_box()["y"] == place


def test_a_reader_at_the_end_stays_there_when_a_picture_arrives(visit, tmp_path):
    run = Script(tmp_path / "runs").start()
    for id in range(1, 6):
        run.plan().verdict().experiment(id, 1 / id)
    Image.new("RGB", (400, 400)).save(picture := tmp_path / "fit.png")
    with looking_live(run.folder), visit("/runs/run") as page:
        run.plan().verdict().saved({"fit.png": picture.read_bytes()}, experiment=6)
        run.experiment(6, 0.1)
        page.locator("article img").evaluate("picture => picture.decode()")
        run.say("told", text="A note.", inbox=1)
        shows(page, "A note.")
        assert page.evaluate("document.body.scrollHeight - scrollY - innerHeight") < 2


def test_the_page_reconnects_and_misses_nothing(visit, tmp_path):
    run = Script(tmp_path / "runs").start()
    with visit("/runs/run", served) as page:
        run.plan("Before the gap.")
        shows(page, "Before the gap.")
        away = run.folder.root.rename(tmp_path / "away")
        page.wait_for_selector("#connection:not(:empty)")
        with (away / "transcript.jsonl").open("a") as file:
            file.write('{"kind": "question", "time": 0, "seconds": 9, "text": "In the gap?"}\n')
        away.rename(run.folder.root)
        shows(page, "In the gap?")
        assert not page.is_visible("#connection")


def test_a_table_is_researched_and_steered_by_keyboard_alone(visit, lab, tmp_path, monkeypatch):
    def experiment(command):
        return call("run_experiment", command=command)

    lab.serve(
        [
            *(WRITE, propose("First."), experiment("python model.py 3")),
            *(propose("Second."), experiment("python model.py 2")),
            *(propose("Third."), experiment("echo epoch-$((6 * 7)); sleep 100")),
        ]
    )
    monkeypatch.setenv("SOCRATIC_BASE_URL", lab.server.url)
    monkeypatch.setenv("SOCRATIC_ROUNDS", "1")
    monkeypatch.setenv("SOCRATIC_ENSEMBLE", "false")
    with visit() as page:
        page.set_input_files("[required][type=file]", lab.table)  # The system's own dialog.
        press(page, "button:text('Choose the target')")
        fill(page, "[name=target]", "y")
        shows(page, "The validation part is too small")
        for name, text in {"model": "scientist", "experiments": "2", "advisor": "me"}.items():
            fill(page, f"[name={name}]", text)
        fill(page, "[name=on_deadlock]", "ask")
        assert lab.server.requests == []
        press(page, "button:text('Start the run')")

        press(page, "button:text('Approve')")
        page.wait_for_selector("#question:has-text('Second.')")
        assert "This is the last round" in page.inner_text("#question")
        fill(page, "#reply", "Why a lower slope?")
        page.keyboard.press("Control+Enter")
        page.wait_for_selector("button:text('Proceed')")
        fill(page, "#reply", "Proceed")
        page.keyboard.press("Control+Enter")
        page.wait_for_selector("#holdout")
        (folder,) = map(RunFolder, (tmp_path / "runs").glob("y-*"))
        experiments = read_result(folder)["experiments"]
        assert [each["approved"] for each in experiments] == [True, False]
        with page.expect_download() as download:
            press(page, "#download-predictor")
        assert download.value.suggested_filename == "predictor.zip"

        new_rows = write_table(tmp_path / "new.csv", 3, labelled=False)
        with page.expect_download() as download:
            page.set_input_files(".predict [type=file]", new_rows)
        assert download.value.suggested_filename == "new-predictions.csv"
        assert download.value.path().read_text().splitlines()[1].startswith("1,4.03")

        press(page, ".drop summary")
        fill(page, "[name=drop]", "z")
        press(page, "button:text('Drop for good')")
        page.wait_for_selector(".drop .bad:has-text(\"'z'\")")

        press(page, ".resume summary")
        press(page, "button:text-is('Resume')")
        page.wait_for_selector("#question:has-text('Third.')")
        fill(page, "#reply", "Print each epoch.")
        press(page, "button:text('Approve')")
        page.wait_for_selector("#log-3:has-text('epoch-42')")
        assert page.locator("#holdout").count() == 0
        fill(page, "#words", "--Keep it simple.")
        page.keyboard.press("Control+Enter")
        press(page, "button:text('Stop')")
        page.wait_for_selector("#holdout")
        press(page, "#chapter-1 .exclude summary")
        assert "Holdout" not in page.inner_text(".dock")
        fill(page, "#chapter-1 [name=why]", "It leaks.")
        page.keyboard.press("Enter")
        assert page.locator("[aria-busy]").count() == 0
        press(page, "button:text('Exclude experiment 1 for good')")
        page.wait_for_selector("#headline:has-text('Delivered experiment 2')")
        page.wait_for_selector("#chapter-1 .exclude:not([aria-busy])", state="attached")

    result = read_result(folder)
    assert (result["reason"], result["experiments"][0]["excluded"]) == ("stopped", "It leaks.")
    told = [event["text"] for event in read_events(folder.transcript) if event["kind"] == "told"]
    assert told == ["Print each epoch.", "--Keep it simple."]
