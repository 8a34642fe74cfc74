import html
import random
import re

import pytest
from report.scripts import Script, dialogue, long_research, research

from socratic.report.charts import score_axes
from socratic.report.page import write_report


def source(run, **options):
    return write_report(run.folder, **options).read_text().partition("<body>")[2]


def words(run, **options):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", source(run, **options))).split())


def test_the_top_has_the_holdout_of_the_best_on_validation(tmp_path):
    top = words(research(tmp_path)).partition("by experiment")[0]
    assert "Holdout rmse 0.1700 95% interval 0.1530 to 0.1870" in top
    for fact in ("Constant guess 0.4100", "Cost $0.50", "Two columns", "1 of 4 plans changed"):
        assert fact in top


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
    assert "Cost $0.25" in text and "scripted:model" in text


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
    assert words(run).count("Reported, unverified 0.7770") == 2
    assert "Claimed" not in words(run)


def test_no_holdout_shows_while_a_resumed_run_goes_on(tmp_path):
    text = words(research(tmp_path).start(resumed=True), live=True)
    assert "Still running" in text
    assert "Holdout" not in text
    assert "0.1700" not in text


@pytest.mark.parametrize("whole", [research, dialogue])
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
