import html
import io
import re
import time
import zipfile

import pytest
from lab import OK, call, write_table
from report.scripts import PNG, Script, delivered, dialogue, research
from web.serving import ORIGIN, Site, looking_live, wait_for_end

from socratic.cli import main
from socratic.run.result import read_result
from socratic.run.transcript import read_events
from socratic.web import actions, uploads
from socratic.web.guard import Access
from socratic.web.run_list import Tail


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.mark.parametrize(
    ("method", "path"),
    [("GET", path) for path in ("/", "/runs/run", "/download/report/run", "/nothing")]
    + [("POST", path) for path in ("/demo", "/ask", "/tables", "/steer/stop/run")],
)
def test_every_request_needs_the_token_a_loopback_host_and_our_origin(site, method, path):
    research(site.root)
    link = site.access.link(path)
    refused = [
        (path, {}),
        (f"{path}?token=é", {}),
        (Access().link(path), {}),
        (link, {"Host": "127.0.0.1.example:8399"}),
        (link, {"Origin": "http://127.0.0.1:8400"}),
        (link, {"Origin": "null"}),
    ]
    for address, headers in refused:
        reply = site.client.request(method, address, headers=headers)
        assert reply.status_code == 403
        assert link.partition("=")[2] not in reply.text
    assert [each.name for each in site.root.iterdir()] == ["run"]


def test_a_baseline_and_a_refit_show_nothing_of_agents(site):
    run = Script(site.root).start({"scientist_model": "none"})
    run.say("note", text="Fitting the baseline.", doing=True)
    with looking_live(run.folder):
        shown = site.text("/runs/run")
    assert "Fitting the baseline" in shown and "Nothing has been said" not in shown
    run.say("dropped", columns=["late"], by="person", why="Late.", before=None, excluded=[])
    assert "Session" not in site.text("/runs/run")

    model = {"experiments": {"0": 1.0}, "validation": None, "holdout": None, "rows": 9}
    Script(site.root / "again").start(table="a.csv").end("refit", delivered=model)
    shown = site.text("/runs/again/run")
    assert "has no score" in shown and "again/run · refit" in site.text("/")
    assert not any(words in shown for words in ("Drop a column", "Send note", "the winner"))


def test_a_tunnel_on_another_port_is_served(site):
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert "No runs yet" in site.get("/", headers=headers).text


def test_the_address_given_to_the_browser_works_once(site):
    link = site.access.single_use_link("/")
    assert str(site.client.get(link).url) == ORIGIN + site.access.link("/")
    assert site.client.get(link).status_code == 403


def test_the_list_puts_waiting_runs_first_and_survives_a_broken_one(site):
    Script(site.root / "b").start().say("question", text="Which year?")
    research(site.root / "study/a")
    live = Script(site.root / "c").start()
    Script(site.root / "d").folder.manifest.write_text("{")
    with looking_live(live.folder):
        text = site.text("/")
    assert text.startswith('class="site"> Runs 1 waits for you houses')
    assert text.index("Which year?") < text.index("running") < text.index("study/a/run")
    assert "0.1700 holdout rmse $0.50 spent finished" in text
    assert "no readable run.json. unreadable" in text


def test_only_real_runs_under_the_folder_are_served(tmp_path):
    site, outside = Site(tmp_path / "runs"), research(tmp_path / "outside")
    research(research(site.root).folder.workspace)
    (site.root / "link").symlink_to(outside.folder.root)
    assert site.get("/runs/run").status_code == 200
    for name in ("run/workspace/run", "link", str(outside.folder.root), "%2E%2E/outside/run"):
        for page in ("/runs/", "/download/report/"):
            address = site.access.link(page + name).replace("%25", "%")
            assert site.client.get(address).status_code == 404


def test_downloads_are_the_deliverables_and_follow_no_link_out(site):
    run = research(site.root).end(submission=True, rerun=True)
    (secret := site.root / "secret").write_text("private")
    (run.folder.best / "model").mkdir(parents=True)
    (run.folder.best / "model/weights").write_text("3")
    (run.folder.best / "file").symlink_to(secret)
    (run.folder.best / "folder").symlink_to(site.root)
    run.folder.submission.write_text("id,y\n")
    assert site.get("/download/submission/run").text == "id,y\n"
    report = site.get("/download/report/run")
    assert "Size drives price." in report.text
    archive = zipfile.ZipFile(io.BytesIO(site.get("/download/predictor/run").content))
    assert archive.namelist() == ["best/model/weights", "left_out.txt"]
    assert archive.read("left_out.txt").endswith(b"best/file\nbest/folder\n")
    run.folder.patch.write_text("+ faster\n")
    assert site.get("/download/patch/run").status_code == 404
    run.end(submission=True, patch=True, gain={"experiment": 2})
    assert site.get("/download/patch/run").text == "+ faster\n"
    run.folder.submission.unlink()
    run.folder.submission.symlink_to(secret)
    for name in ("submission", "predictor", "run.json"):
        assert site.get(f"/download/{name}/run").status_code == 404


def test_a_run_and_its_report_are_named_by_target_and_date(site):
    delivered(site.root)
    assert re.search(r"Predicting “price” \d+ \w+ 20\d\d houses/train.csv", site.text("/"))
    saved_as = site.get("/download/report/run").headers["content-disposition"]
    assert saved_as.endswith(time.strftime("price-%Y-%m-%d.html"))


def test_saved_files_are_offered_and_only_a_raster_picture_is_displayed(site):
    run = Script(site.root).start().saved({"a b.png": PNG, "c.svg": b"<svg/>"}, experiment=1)
    page = html.unescape(site.get(f"/runs/{run.experiment(1, 0.5).folder.root.name}").text)
    (picture,) = re.findall('<img src="(.*?)"', page)
    assert site.client.get(picture).content == PNG
    drawing = site.client.get(re.search(r'href="(\S*c.svg)"', page)[1])
    assert drawing.headers["content-type"] == "application/octet-stream"
    assert site.client.get(site.access.link("/files/run") + "&path=run.json").status_code == 404


def test_no_key_reaches_a_page(site, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", key := "sk-" + "0123456789abcdef" * 4)
    run = research(site.root, key).start().say("call", speaker="x", name="bash", args={"c": key})
    dialogue(site.root / "talk", key)
    run.say("call", speaker="scientist", name="run_experiment", args={"command": "train"})
    run.folder.record(4).mkdir()
    (run.folder.record(4) / "log.txt").write_text(f"Running with {key}")
    table = site.post("/tables", {"t.csv": f"a,b\n{key},1\n"}).json()["location"].partition("?")[0]
    with looking_live(run.folder):
        pages = [site.get(path).text for path in ("/", "/runs/run", "/runs/talk/run", table)]
    assert "Running with [key]" in pages[1]
    assert all("[key]" in page and key[:20] not in page for page in pages)


def test_an_experiment_that_a_stop_cut_short_is_not_shown_as_running(site):
    call = {"speaker": "scientist", "name": "run_experiment"}
    run = Script(site.root).start().plan().verdict().say("call", **call, args={"command": "train"})
    for number in (0, 1):  # The baseline has a record too.
        run.folder.record(number).mkdir(parents=True)
    with looking_live(run.folder):
        assert re.findall(r"Experiment (\d) is running", site.text("/runs/run")) == ["1"]
        run.say("output", **call, text="Interrupted.", ran=False).start(resumed=True)
        assert "is running" not in site.text("/runs/run")


def test_holdout_scores_are_hidden_again_while_a_run_goes_on(site):
    run = research(site.root)
    assert "0.1700" in site.text("/runs/run")
    run.start(resumed=True)
    for path in ("/", "/runs/run", "/download/report/run"):
        assert "0.1700" not in site.get(path).text


def test_the_tail_follows_half_written_and_rewritten_events(tmp_path):
    run = Script(tmp_path).start()
    path, tail = run.folder.transcript, Tail(run.folder.transcript)
    start = path.read_bytes()
    for rest in (b'{"kind": "a', b'{"kind": "a"}\n', b'{"kind": "b"}\n{"kind": "c"}\n', b""):
        path.write_bytes(start + rest)
        assert tail.events() == read_events(path)
        assert tail.events() is tail.events()


def test_a_late_answer_does_not_reach_the_next_question(site):
    run = Script(site.root).start().plan().say("question", text="Approve the first?")
    shown = re.search(r'name="question" value="(\w+)"', site.get("/runs/run").text)[1]
    run.say("reply", text="Why?").plan().say("question", text="Approve the second?")
    reply = site.post("/steer/answer/run", question=shown, choice="[APPROVED]")
    assert "has moved on" in reply.json()["error"]


def test_an_upload_stays_in_its_folder_and_under_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_BYTES", 1000)
    site = Site(tmp_path / "runs")
    assert site.post("/tables", {"big.csv": "a" * 1001}).status_code == 413
    assert "cannot be called" in site.post("/tables", {"..": "a"}).json()["error"]
    assert "in a terminal" in site.post("/tables", {"task.toml": "a"}).json()["error"]
    assert "location" in site.post("/tables", {"../../../../t.csv": "a"}).json()
    (saved,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert saved.is_relative_to(site.root / ".uploads")


def test_a_question_with_files_is_asked_answered_and_followed_up(site, lab):
    asks = [call("ask_human", question="Which year?"), call("final_answer", answer="Seven.")]
    lab.serve(model=lambda request: OK if "final_answer" not in str(request["tools"]) else asks[0])
    typed = "--model=other; $(touch planted)\nWhat is the total?"
    form = {"question": typed, "model": "model", "base_url": lab.server.url}
    folder = site.settled(site.post("/ask", {"sales.csv": "a\n7\n"}, **form))
    assert read_result(folder)["question"] == "Which year?"
    assert (folder.data / "sales.csv").read_text() == "a\n7\n"

    del asks[0]
    answer = f"/steer/answer/{folder.root.name}"
    assert site.post(answer, question="1", text="-2024").json() == {"message": ""}
    assert read_result(wait_for_end(folder))["answer"] == "Seven."
    assert site.post(answer, {"more.csv": "a\n8\n"}, text="And now?").json() == {"message": ""}
    events = read_events(wait_for_end(folder).transcript)
    said = [event["text"] for event in events if event["kind"] in ("problem", "reply")]
    assert said == [typed, "-2024", "And now?"]
    assert (folder.data / "more.csv").exists()


def test_bad_input_names_the_forms_field_and_leaves_nothing(site):
    error = site.post("/ask", {"a.csv": "a"}, question="Why?").json()["error"]
    assert "“Model”" in error and "--model" not in error
    assert "up to 100,000 bytes" in site.post("/ask", question="a" * 200_000).json()["error"]
    assert site.post("/steer/nothing/run", {"a.csv": "a"}).status_code == 404
    assert [path.name for path in site.root.rglob("*")] == [".uploads"]


def test_the_demo_is_a_replay_even_where_a_model_is_named(site, lab):
    url = lab.serve().server.url
    (site.root / ".env").write_text(f"SOCRATIC_MODEL=scientist\nSOCRATIC_BASE_URL={url}\n")
    result = read_result(site.settled(site.post("/demo", graph="dialogue")))
    assert (result["status"], result["replay"], lab.server.requests) == ("finished", True, [])


def test_the_command_refuses_a_file_and_an_impossible_port(tmp_path, capsys):
    assert main(["web", str(write_table(tmp_path / "t.csv")), "--no-browser"]) == 2
    assert main(["web", "--port=70000", "--no-browser"]) == 2
    assert re.search("is a file.*\n.*another --port", capsys.readouterr().err)


@pytest.mark.parametrize("form", [{}, {"experiments": "1"}, {"experiments": "2"}, {"hours": "9"}])
def test_a_resume_with_a_spent_budget_says_so(site, monkeypatch, form):
    monkeypatch.setattr(actions, "_launch", lambda *_: "")
    Script(site.root).start({"experiments": 2}).experiment(1, 0.5).experiment(2, 0.4).end()
    error = site.post("/steer/resume/run", **form).json()["error"]
    assert error == "“Experiments” is the total for the run, which has used 2. Give more."


def test_a_stopped_dialogue_shows_the_question_that_the_next_words_answer(site, capsys):
    run = Script(site.root, "dialogue", "Why?").start().say("problem", text="Why?")
    run.say("question", text="Which year?").end("stopped")
    assert "Stopped, with a question for you" in site.text("/runs/run")
    assert re.search(r'id="question".*Which year\?', site.get("/runs/run").text)
    assert "has moved on" in site.post("/steer/answer/run", text="A follow-up").json()["error"]
    assert main(["ask", "A follow-up", "--out", str(run.folder.root)]) == 2
    assert "asked you this: Which year?" in capsys.readouterr().err
