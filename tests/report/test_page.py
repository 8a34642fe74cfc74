import html
import random
import re
import time

import pytest
from report.scripts import PNG, Script, delivered, dialogue, long_research, research

from socratic.report.charts import score_axes
from socratic.report.page import write_report


def source(run, **options):
    return write_report(run.folder, **options).read_text().partition("<body>")[2]


def words(run, **options):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", source(run, **options))).split())


def test_the_top_says_what_was_predicted_how_well_what_to_distrust_and_how_to_use_it(tmp_path):
    top = words(delivered(tmp_path)).partition("Predicted against true")[0]
    for fact in (
        "Predicting “price” From houses/train.csv . The goal: “Price a home before its sale.”",
        "rows with the same street stay together: a random split flattered",
        time.strftime("%B %Y"),
        "better than a constant guess",
        # Both scores are the ensemble's, and the constant has one for each.
        "Holdout Validation Delivered an ensemble of experiments 2 (60%), 3 (40%) 0.1450 95% "
        "interval 0.1300 to 0.1600 0.1400 Baseline made with no language model 0.1750 0.1700 "
        "Constant guess one answer for every row 0.4100 0.4000",
        "rmse : the typical miss, in the target’s own units.",
        "The model is in that folder, not in this report.",
        "Holdout : rows kept out of training",
        "What to distrust Open doubt: Will next year's prices be like these?",
        "in rmse. area 0.2 year 0.05 What questioning changed",
        "tax was dropped by the Scientist: It is computed from the price. Best validation score, "
        "before and after: 0.02000 → 0.1500.",
        "socratic predict run NEW.csv NEW.csv needs the columns area , year , street",
    ):
        assert fact in top


def test_the_top_names_the_positive_class_and_says_how_far_ahead_a_dated_holdout_lies(tmp_path):
    split = {"by": "time", "columns": ["year", "month"], "why": "--time was given"}
    run = Script(tmp_path).start(metric="f1", maximize=True, positive="fraud", split=split)
    constant = {"validation": 0.1, "holdout": 0.1}
    top = words(run.experiment(1, 0.7).end(holdouts={1: 0.6}, constant=constant, refit=True))
    assert "split by year and month, with the earliest for training" in top
    assert "f1 : how well “fraud” is found" in top
    assert "The holdout lies far ahead" in top and "expect this score" not in top


def test_a_forecast_has_its_error_by_steps_ahead(tmp_path):
    plot = {"target": "sales", "steps": [3, None, 5], "naive": [6, None, 7]}
    run = Script(tmp_path).start().experiment(1, 4).end(holdouts={1: 4}, holdout_plots=[plot])
    marks = re.findall(r"<title>(.*?), step (\d): (\d)", source(run))
    assert [each[1:] for each in marks] == [("1", "3"), ("3", "5"), ("1", "6"), ("3", "7")]
    assert [each[0] for each in marks[::2]] == ["Delivered", "Seasonal naive"]


def test_claimed_is_explained_where_it_first_appears(tmp_path):
    first_rows = words(delivered(tmp_path)).partition("Claimed")[2].partition("Hypothesis")[0]
    assert "Claimed : the score that an experiment’s own code gave" in first_rows


def test_the_closing_review_has_a_section_of_its_own(tmp_path):
    last = words(delivered(tmp_path)).rpartition("The Scientist reports")[2]
    assert last.startswith(" The blend is ready. Socrates asks round 1 of 3 Will next year's")
    assert "left questions open" in last


def test_raster_pictures_show_with_their_experiment_and_no_link_is_followed(tmp_path):
    run = Script(tmp_path).start().experiment(1, 0.5)
    files = {"fit.png": PNG, "drawn.svg": b"<svg/>", "false.png": b"<svg/>", "link.png": b""}
    run.saved(files, experiment=2).experiment(2, 0.4)
    (tmp_path / "private.png").write_bytes(PNG)
    (link := run.folder.outputs / "2-None/link.png").unlink()
    link.symlink_to(tmp_path / "private.png")
    _, first, second = source(run).split("<article")
    assert ("<img" in first, second.count('<img src="data:image/png')) == (False, 1)
    assert "drawn.svg" in second and "link.png" not in second


def test_a_picture_shows_with_its_answer(tmp_path):
    run = dialogue(tmp_path).saved({"roots.png": PNG}, answer=1).end("answer", answer="x = ±2")
    assert "<img" in source(run).partition("The conversation")[0]


def test_a_retried_attempt_keeps_its_traceback(tmp_path):
    run = Script(tmp_path).start().experiment(1, None).experiment(1, 0.5, attempts=2)
    (run.folder.record(1) / "log.1.txt").write_text("KeyError: 'area'")
    assert "Log of attempt 1 which failed KeyError: 'area'" in words(run)


@pytest.mark.parametrize("stopped", [False, True])
def test_an_experiment_that_was_cut_short_has_its_code_and_log(tmp_path, stopped):
    run = Script(tmp_path).start().plan().verdict()
    run.say("call", speaker="scientist", name="run_experiment", args={"command": "train"})
    (run.folder.record(1) / "code").mkdir(parents=True)
    (run.folder.record(1) / "code/train.py").write_text("fit(slowly)")
    (run.folder.record(1) / "log.txt").write_text("epoch 7")
    text = words(run.end("stopped") if stopped else run)
    assert f"Experiment 1 {'stopped' if stopped else 'interrupted'}" in text
    assert "+fit(slowly)" in text and "epoch 7" in text
    assert not re.search("(?i)dropped|failed", text)


def test_a_failure_is_marked_outside_the_plot_and_has_a_legend(tmp_path):
    page = source(Script(tmp_path).start().experiment(1, 0.5).experiment(2, None))
    assert "Failed, with no score" in page
    assert int(re.search(r'class="failed" x="\S+" y="100%" dy="(\S+)"', page)[1]) > 0


def test_an_experiment_shows_how_its_plan_and_code_changed(tmp_path):
    page = source(research(tmp_path))
    assert "<del>all</del> <ins>the logarithm, without tax, using</ins>" in page
    assert '<span class="removed">-fit(line)</span><span class="added">+fit(trees)</span>' in page
    assert page.count("first log") == 1


def test_the_table_puts_the_question_between_the_old_hypothesis_and_the_new(tmp_path):
    run = Script(tmp_path).start().plan("Trees win.").verdict("On unseen rows?")
    run.plan("A line wins.").verdict(round=2).experiment(1, 0.5)
    assert "1 Trees win. On unseen rows? A line wins." in words(run)


def test_withheld_advice_and_unapproved_experiments_are_marked(tmp_path):
    text = words(research(tmp_path))
    assert "withheld The Scientist never saw this Try XGBoost." in text
    assert "Experiment 3 unapproved" in text


def test_an_excluded_experiment_says_why_and_is_faded_in_the_plot(tmp_path):
    run = Script(tmp_path).start().experiment(1, 0.1).experiment(2, 0.2)
    run.say("excluded", id=1, why="It leaks.")
    assert "Excluded: It leaks." in source(run).split("<article")[1]
    assert re.findall('class="excluded"><title>Experiment (.)', source(run)) == ["1"]


def test_a_replay_that_a_model_took_over_shows_what_it_cost(tmp_path):
    text = words(Script(tmp_path).start(replay=True).start(resumed=True).usage())
    assert text.startswith("Partly a replay")
    assert "cost $0.25" in text and "scripted:model" in text


def test_a_person_who_plays_socrates_is_quoted_once(tmp_path):
    run = Script(tmp_path).start({"advisor": "human"}).plan()
    run.say("question", text="You are Socrates.").say("reply", text="Why a line?")
    text = words(run.verdict("Why a line?"))
    assert text.count("Why a line?") == 1
    assert "You are Socrates" not in text


def test_a_replay_says_so_first(tmp_path):
    assert words(research(tmp_path, replay=True)).startswith("Replay: the replies are stored")


def test_a_reported_score_is_never_shown_without_its_label(tmp_path):
    run = Script(tmp_path).start(scoring="reported").experiment(1, None, claimed=0.777).end()
    assert "Reported, unverified Delivered experiment 1 0.7770" in words(run)
    assert "Reported, unverified 0.7770" in words(run)
    assert "Claimed" not in words(run)


def test_no_holdout_shows_while_a_resumed_run_goes_on(tmp_path):
    text = words(research(tmp_path).start(resumed=True), live=True)
    assert "Still running" in text
    assert "Holdout" not in text
    assert "0.1700" not in text


@pytest.mark.parametrize("whole", [research, delivered, dialogue])
def test_a_run_killed_at_any_event_has_a_report(tmp_path, whole):
    run = whole(tmp_path)
    lines = run.folder.transcript.read_bytes().splitlines(keepends=True)
    for count, line in enumerate(lines):
        run.folder.transcript.write_bytes(b"".join(lines[:count]) + line[:9])
        assert "Interrupted before the end" in words(run)


def test_the_page_gives_away_no_folder_key_or_linked_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "made-up-for-this-test")
    run = research(tmp_path, f" {tmp_path}/run/workspace/a.py /home/private/houses/train.csv")
    (tmp_path / "diary").write_text("dear diary")
    (run.folder.record(1) / "code/link.py").symlink_to(tmp_path / "diary")
    (run.folder.record(1) / "log.txt").write_text("made-up-for-this-test")
    page = source(run)
    assert "run/workspace/a.py houses/train.csv" in page
    for private in (str(tmp_path), "/home/private", "dear diary", "made-up"):
        assert private not in page


@pytest.mark.parametrize("padding", range(90, 120, 10))
def test_a_cut_leaves_no_half_of_a_folder_or_key(tmp_path, monkeypatch, padding):
    monkeypatch.setenv("SOME_API_KEY", "made-up-for-this-test")
    run = research(tmp_path, " " + "x" * (padding - 20) + " /home/private/houses/train.csv")
    log = "x" * padding + " made-up-for-this-test" * 9000 + "x" * padding
    (run.folder.record(1) / "log.txt").write_text(log)
    assert not re.search("/hom|made-|s-test", source(run))


def test_a_moved_or_forked_run_does_not_show_where_it_was(tmp_path):
    run = Script(tmp_path).start({"out": "/clients/acme/one"})
    page = source(run.experiment(1, 0.5, log="/clients/acme/one/workspace/a.py"))
    assert "one/workspace/a.py" in page and "acme" not in page


def test_a_huge_log_keeps_both_its_ends(tmp_path):
    run = Script(tmp_path).start().experiment(1, 0.5, log="begins\n" + "x\n" * 10**6 + "ends")
    page = source(run)
    assert re.search("begins.*bytes left out.*ends", page, re.DOTALL)
    assert len(page) < 60_000


def test_a_hundred_experiments_make_a_small_page(tmp_path):
    page = source(long_research(tmp_path))
    assert page.count("<article") == 100
    assert len(page) < 2_000_000


def test_claimed_checks_stand_beside_the_calls_that_ran(tmp_path):
    text = words(dialogue(tmp_path))
    assert "Checks it claims Checked with SymPy. Tool calls that ran python solve" in text
    assert "wolfram_alpha" not in text.partition("The conversation")[0]


def test_nothing_is_said_twice(tmp_path):
    assert words(research(tmp_path / "a")).count("The test rows.") == 1
    talk = words(dialogue(tmp_path / "b"))
    assert (talk.count("You lost a root."), talk.count("[OK]")) == (1, 0)


def test_an_answer_that_plato_did_not_pass_is_not_the_answer(tmp_path):
    run = dialogue(tmp_path, passed=False)
    assert "Proposed answer, not passed by Plato x = ±2" in words(run)
    assert 'id="answer"' not in source(run)


def test_one_wild_score_does_not_flatten_the_plot(tmp_path):
    run = Script(tmp_path).start().experiment(1, 0.2).experiment(2, 9e9).experiment(3, 0.15)
    assert score_axes(run.result()).ticks[-1] < 0.3
    assert 'class="beyond"' in source(run)


def test_the_plot_holds_the_best_score_at_any_scale():
    draw = random.Random(0)
    for _ in range(500):
        centre, spread = draw.choice([0, 1, -3, 2e5]), draw.choice([0, 1e-12, 1e-4, 1, 1e150])
        scores = [centre + spread * draw.gauss() for _ in range(draw.randint(1, 6))]
        blank = dict.fromkeys(("holdout", "claimed", "validation_interval", "holdout_interval"))
        experiments = [blank | {"id": n, "validation": s} for n, s in enumerate(scores)]
        plot = score_axes(
            {"experiments": experiments, "best": 0, "constant": None, "baseline": None}
        )
        assert plot.fits(scores[0])
        assert len({plot.label(tick) for tick in plot.ticks}) == len(plot.ticks) <= 10
