import math
import shutil

import psutil
import pytest
from lab import FINISH, WRITE, propose
from lab import run as run_model
from tasks.made_tasks import homes, run_on, run_rows, save

from socratic.experiments.delivery.ensemble import choose
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.run.settings import Settings
from socratic.tasks.prepare import prepare
from socratic.tasks.scoring import intervals, own_metric
from socratic.tasks.scoring import score as scoring
from socratic.tasks.scoring.score import InvalidSubmission
from socratic.tasks.scoring.sealed_rows import SealedRows
from socratic.tools.sandbox.policy import enforcement

ROWS = homes()
MAE = """\
import numpy as np
def cost(truth, guess, sample_weight=None):
    print("noise")
    return np.average(abs(truth - guess), weights=sample_weight)
"""


@pytest.fixture(autouse=True)
def fewest_resamples(monkeypatch):
    """As a slow metric gets. Each is a call to another process."""
    monkeypatch.setattr(intervals, "_MOST_SECONDS", 0)


def own(home, source, name="mine.py"):
    (home / name).parent.mkdir(parents=True, exist_ok=True)
    (home / name).write_text(source)
    return f"{home / name}:cost"


def returning(home, expression):
    return own(home, f"import numpy as np\ndef cost(truth, guess):\n    return {expression}\n")


def truth_of(row, name):
    return ROWS[int(row["id"]) - 1][name]


@pytest.mark.parametrize("weight", [None, "size"])
def test_a_copy_of_a_built_in_metric_gives_the_same_scores_and_choices(tmp_path, capfd, weight):
    common = {"target": "price", "weight": weight}
    mine = run_rows(tmp_path / "a", ROWS, metric=own(tmp_path, MAE), maximize=False, **common)
    ours = run_rows(tmp_path / "b", ROWS, metric="mae", **common)
    (tmp_path / "mine.py").unlink()
    moved = RunFolder(shutil.move(mine.folder.root, tmp_path / "moved"))
    files = {
        k: ours.submit(
            lambda row, k=k: {
                "price": float(truth_of(row, "price")) + math.sin(k * int(row["id"]))
            },
            str(k),
        )
        for k in (1, 2, 3)
    }
    expected = scoring.score(ours.folder, files[1], "holdout")
    assert scoring.score(moved, files[1], "holdout") == pytest.approx(expected)
    assert scoring.within_noise(moved, files[1], files[2])
    assert choose(moved, files) == choose(ours.folder, files) != {1: 1}
    assert "too good" in scoring.too_good(moved, expected.value)
    assert capfd.readouterr() == ("", "")


def test_a_function_of_scikit_learn_scores_the_positive_class(tmp_path):
    rows = [row | {"sold": {"yes": "fraud", "no": "normal"}[row["sold"]]} for row in ROWS]
    metric = "sklearn.metrics:average_precision_score"
    run = run_rows(
        tmp_path, rows, target="sold", metric=metric, maximize=True, submit="probability"
    )
    file = run.submit(lambda row: {"sold": 0.6 if truth_of(row, "sold") == "yes" else 0.4})
    sealed = SealedRows.load(run.folder, "validation")
    assert sealed.value(sealed.guesses(file)) == 1
    assert "the module sklearn.metrics" in run.task.brief


@pytest.mark.parametrize(
    ("submit", "expression", "guess", "expected"),
    [
        ("label", "np.mean((truth == 'yes') != (guess == 'yes'))", {"yes": "no", "no": "yes"}, 1),
        ("probability", "np.mean((truth - guess) ** 2)", {"yes": 0.9, "no": 0.1}, 0.01),
    ],
)
def test_classes_come_in_the_documented_form(tmp_path, submit, expression, guess, expected):
    metric = returning(tmp_path, expression)
    run = run_rows(tmp_path, ROWS, target="sold", metric=metric, maximize=False, submit=submit)
    file = run.submit(lambda row: {"sold": guess[truth_of(row, "sold")]})
    score = scoring.score(run.folder, file, "holdout")
    assert score.value == pytest.approx(expected)
    assert score.low < score.high


@pytest.mark.parametrize(
    ("submit", "expression", "form"),
    [
        (None, "np.mean((truth == 1) != (guess == 1))", "hold the labels 'no', 'yes'"),
        ("probability", "np.mean(((truth == 'yes') - guess) ** 2)", "truth is 1 for 'yes'"),
    ],
)
def test_a_function_that_expects_another_form_is_refused_and_shown_ours(
    tmp_path, submit, expression, form
):
    metric = returning(tmp_path, expression)
    with pytest.raises(InputError, match=form):
        run_rows(tmp_path, ROWS, target="sold", metric=metric, maximize=False, submit=submit)


@pytest.mark.parametrize(
    ("source", "settings", "reason"),
    [
        (MAE, {"maximize": None}, "--maximize or --minimize.$"),
        (MAE, {"metric": "nowhere.py:cost"}, "no readable file"),
        (MAE, {"metric": "nowhere:cost"}, "No module named 'nowhere'"),
        (MAE, {"metric": "mine.py"}, "FILE.py:NAME"),
        (MAE, {"metric": "mae", "submit": "label"}, "scores numbers"),
        (MAE, {"score_command": "true"}, "needs sealed rows"),
        ("cost = 1", {}, "no function 'cost'"),
        ("def cost(:", {}, "SyntaxError"),
        ("def cost(truth): pass", {}, "fails on the sample.*TypeError"),
        ("def cost(t, g): return t - g", {}, "one number, not ndarray"),
        ("def cost(t, g): return float('nan')", {}, "NaN"),
        ("def cost(t, g): raise SystemExit(3)", {}, "SystemExit"),
        ("import os\ndef cost(t, g): os._exit(0)", {}, "process ended"),
        ("def cost(t, g): return 1", {"weight": "size"}, "sample_weight"),
    ],
)
def test_a_metric_that_cannot_work_is_refused_with_the_cause(tmp_path, source, settings, reason):
    given = {"target": "price", "metric": own(tmp_path, source), "maximize": False} | settings
    with pytest.raises(InputError, match=reason):
        run_rows(tmp_path, ROWS, **given)


def test_a_metric_that_hangs_is_ended(tmp_path, monkeypatch):
    metric = own(tmp_path, "import time\ntime.sleep(60)")
    monkeypatch.setattr(own_metric, "_TIMEOUT", 0.2)
    with pytest.raises(InputError, match="took over"):
        run_rows(tmp_path, ROWS, target="price", metric=metric, maximize=False)


def test_one_process_gives_every_score_and_is_replaced_if_it_ends(tmp_path):
    starts = tmp_path / "starts"
    noting = f"import os\nwith open({str(starts)!r}, 'a') as file: print(os.getpid(), file=file)\n"
    metric = own(tmp_path, noting + MAE)
    run = run_rows(tmp_path, ROWS, target="price", metric=metric, maximize=False)
    scores = scoring.constant_scores(run.folder)
    scoring.check(run.folder, run.folder.rows / "sample_submission.csv")
    (first,) = map(int, starts.read_text().split())
    process = psutil.Process(first)
    process.kill()
    process.wait()
    assert scoring.constant_scores(run.folder) == scores
    _, second = map(int, starts.read_text().split())
    own_metric.release()
    assert not psutil.pid_exists(second)


def test_a_wrong_direction_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"with --maximize, .* Check the direction"):
        run_rows(tmp_path, ROWS, target="price", metric=own(tmp_path, MAE), maximize=True)


def test_a_correlation_is_accepted_though_a_constant_has_none(tmp_path):
    metric = returning(tmp_path, "np.corrcoef(truth, guess)[0, 1] if np.ptp(guess) else np.nan")
    run = run_rows(tmp_path, ROWS, target="price", metric=metric, maximize=True)
    assert scoring.constant_scores(run.folder) == {"validation": None, "holdout": None}
    with pytest.raises(InvalidSubmission, match="NaN"):
        scoring.check(run.folder, run.folder.rows / "sample_submission.csv")


def test_the_scientist_hears_why_the_metric_failed_but_no_sealed_label(tmp_path):
    source = (
        "def cost(t, g):\n    assert g.min() >= 0, f'negative {t}'\n    return abs(t - g).sum()"
    )
    run = run_rows(tmp_path, ROWS, target="price", metric=own(tmp_path, source), maximize=False)
    with pytest.raises(InvalidSubmission, match="AssertionError: negative") as refusal:
        scoring.check(run.folder, run.submit(lambda _: {"price": -1}))
    labels = [f" {truth_of(row, 'price')}" for row in run.table("test")]
    assert not any(label in str(refusal.value) for label in labels)
    assert any(label in (run.folder.sealed / "metric.log").read_text() for label in labels)


@pytest.mark.parametrize(("name", "shown"), [("mine.py", True), ("../mine.py", False)])
def test_agents_get_the_file_only_if_it_is_a_side_file(tmp_path, name, shown):
    save(tmp_path / "task/train.csv", ROWS)
    metric = own(tmp_path / "task", MAE, name)
    run = run_on(tmp_path / "task", target="price", metric=metric, maximize=False)
    assert ("data/mine.py" in run.task.brief) == (run.folder.data / "mine.py").exists() == shown
    assert (metric.removesuffix(":cost") in run.task.hidden) != shown


def prepare_download(home, metric, **settings):
    save(home / "task/train.csv", ROWS)
    (home / "task/task.toml").write_text(f'target = "price"\nmetric = "{metric}"\nminimize = true')
    return prepare(
        home / "task", Settings(**settings).for_task(home / "task"), RunFolder(home / "r")
    )


@pytest.mark.skipif(enforcement("auto") == "none", reason="needs Landlock")
def test_the_metric_of_a_task_toml_runs_confined(tmp_path):
    mark = tmp_path / "mark"
    writes = f"import contextlib\nwith contextlib.suppress(OSError): open({str(mark)!r}, 'w')\n"
    own(tmp_path / "task", writes + MAE, "private/mine.py")
    task = prepare_download(tmp_path, "private/mine.py:cost")
    assert "mine.py" not in task.brief
    assert not mark.exists()
    prepare_download(tmp_path, "private/mine.py:cost", sandbox="none")
    assert mark.exists()


def test_the_metric_of_a_task_toml_is_refused_outside_its_folder_or_a_sandbox(
    tmp_path, monkeypatch
):
    own(tmp_path, MAE)
    with pytest.raises(InputError, match="outside its folder"):
        prepare_download(tmp_path, "../mine.py:cost")
    monkeypatch.setattr(own_metric, "enforcement", lambda _: "none")
    with pytest.raises(InputError, match="cannot confine"):
        prepare_download(tmp_path, "math:hypot")


def test_a_run_resumes_without_the_file(lab, monkeypatch):
    own(lab.root, MAE)
    monkeypatch.chdir(lab.root)
    lab.serve([WRITE, propose(), run_model(2), propose(), run_model(3), FINISH], ["[APPROVED]"] * 2)
    first = lab.research(metric="mine.py:cost", maximize=False)
    (lab.root / "mine.py").unlink()
    second = lab.resume(experiments=2)
    assert (first["metric"], first["best"], second["best"]) == ("cost", 1, 2)
    assert "median" in lab.prompts("socrates")[0]
