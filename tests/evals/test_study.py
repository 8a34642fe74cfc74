import re
from pathlib import Path

import pytest

from socratic.evals import preflight
from socratic.evals.run_specs import list_runs, read_tasks
from socratic.evals.study import find_study, read_study


def specs_of(file, **flags):
    study = read_study(file)
    return list_runs(study, read_tasks(study, file.parent, flags), Path("out").absolute())


@pytest.mark.parametrize(
    ("top", "settings", "message"),
    [
        ("", "", "Name each task"),
        ("tasks = [", "", "Cannot read"),
        ('task = ["line"]', "", "Did you mean `tasks`"),
        ('tasks = ["nowhere"]', "", "nowhere is missing"),
        ('tasks = ["~nobody-at-all/line"]', "", "line is missing"),
        ('tasks = ["line"]', "maximize = true\nminimize = true", "both maximize and minimize"),
        ('tasks = ["line", "./line"]', "", "would share the folder"),
        ('tasks = ["builtin:iris"]', "", "There are breast-cancer"),
        ('tasks = ["line", "builtin:game24"]', "", "two studies"),
        ('tasks = [{path = "line", target = "z"}]', "", "Task line: .*'z'"),
        ('tasks = ["line"]\nadvisors = ["human"]', "", "'socrates', 'naive'"),
        ('tasks = ["line"]\nadvisors = ["none", "none"]', "", "twice"),
        ('tasks = ["line"]\nseeds = 0', "", "Give a count"),
        ('tasks = ["line"]\nhours = 1', "", r"belongs under \[settings\]"),
        ('tasks = ["line"]\nmodels = ["a", "b"]', "", "leave out --model"),
        ('tasks = ["line"]', "seeds = 3", "belongs at the top"),
        ('tasks = ["line"]', 'advisor = "none"', "List `advisors`"),
        ('tasks = ["line"]', "round = 2", "Did you mean 'rounds'"),
        ('tasks = ["line"]', "max_cost = 1", "no known price"),
    ],
)
def test_a_bad_study_gets_one_message_and_spends_nothing(bench, top, settings, message):
    bench.write(top, settings)
    (line,) = bench.run(code=2).splitlines()
    assert re.search(message, line)
    assert bench.server.requests == []


def test_a_study_takes_neither_a_users_files_nor_a_running_studys_folder(bench):
    bench.write('tasks = ["line"]')
    (bench.root / "report.html").write_text("mine")
    assert "would overwrite report.html" in bench.run("--out", ".", code=2)
    with preflight.holding(bench.out):
        assert "Another process" in bench.run(code=2)


def test_flags_beat_a_tasks_entry_which_beats_the_study_which_beats_task_toml(bench, monkeypatch):
    monkeypatch.setenv("SOCRATIC_TURNS", "4")
    entry = '{ path = "line", name = "own", rounds = 5, hours = 2 }'
    bench.write(f'tasks = ["line", {entry}]', 'rounds = 1\nmetric = "mae"\ntool-timeout = 9')
    plain, own = (spec.settings for spec in specs_of(bench.file, hours=3)[::3])
    assert (plain.rounds, own.rounds, own.hours, own.tool_timeout) == (1, 5, 3, 9)
    assert (own.metric, own.target, own.turns, own.unattended) == ("mae", "y", 4, True)


def test_each_control_copies_the_socrates_run_of_its_own_task_model_and_seed(bench):
    top = 'tasks = ["line", "builtin:co2"]\nmodels = ["a/b", "c"]\nseeds = 3'
    bench.write(top, model=None)
    specs = specs_of(bench.file)
    assert len({spec.folder.root for spec in specs}) == len(specs) == 2 * 2 * 3 * 3
    folders = {str(spec.link): str(spec.folder.root) for spec in specs}
    for spec in specs:
        assert (spec.settings.model, spec.settings.seed) == (spec.model, spec.seed)
        twin = folders[str(spec.link).replace("_baseline-pi_", "_socrates_")]
        assert spec.settings.match == (twin if spec.advisor == "baseline-pi" else None)


def test_no_cost_limit_holds_whether_or_not_the_price_is_known(bench, monkeypatch):
    bench.write('tasks = ["line"]', "max_cost = inf")
    assert {spec.settings.max_cost for spec in specs_of(bench.file)} == {None}
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    bench.file.write_text('tasks = ["line"]\n[settings]\nmax_cost = inf')
    assert specs_of(bench.file, model="openai:gpt-4o")[0].settings.max_cost >= 1e9


def test_the_shipped_studies_are_found_by_name(bench, monkeypatch):
    monkeypatch.setenv("HOME", str(bench.root))
    for entry in read_study(find_study("paper")).tasks:
        Path(entry.path).expanduser().mkdir(parents=True)
    flags = {"model": "scientist", "base_url": bench.server.url}
    sizes = {n: len(specs_of(find_study(n), **flags)) for n in ("quick", "paper", "game24")}
    assert sizes == {"quick": 75, "paper": 15, "game24": 100}
