"""What each agent is told, and what the Scientist can do with the task's files."""

from lab import APPROVED, WRITE, bash, call, propose, run

from socratic.run.transcript import read_events


def test_socrates_sees_each_change_of_the_code_once_and_before_it_runs(lab):
    answered, late = bash("echo '# ANSWERED' >> model.py"), bash("echo '# LATE' >> model.py")
    script = [WRITE, propose(), answered, "Mended.", late, run(), propose(), run()]
    lab.serve(script, ["Why?", APPROVED]).research(experiments=2)
    first, second, last = lab.prompts("socrates")
    assert "+import csv" in first
    assert "+# ANSWERED" in second and "LATE" not in second
    assert [last.count(line) for line in ("+import csv", "+# ANSWERED", "+# LATE")] == [1, 1, 1]


def test_the_code_that_socrates_sees_is_bounded_without_keys_or_linked_files(lab, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-0123456789abcdef")
    (outside := lab.root / "outside").mkdir()
    (outside / "notes.py").write_text("PRIVATE")
    clutter = bash(
        f"ln -s {outside} folder; ln -s {outside}/notes.py .; mkfifo pipe.py; seq 9999 > a.txt; "
        "seq 9999 > z.txt; yes sk-01234567''89abcdef | head -999 > keys.py; "
        "mkdir cache; for n in $(seq 300); do echo $n > cache/$n.json; done"
    )
    lab.serve([WRITE, clutter, propose(), bash("seq 9999 > b.txt"), run()]).research()
    shown = lab.prompts("socrates")[0].partition("```diff")[2]
    assert "+import csv" in shown and "+slope = float" in shown and "+[key]" in shown
    assert "284 more files changed" in shown and len(shown) < 12_500
    assert 4_000 < len(read_events(lab.folder.memory)[-1]["text"]) < 4_500
    assert "PRIVATE" not in shown and "sk-0" not in shown


def test_the_next_briefing_has_the_last_method_and_the_end_of_its_log(lab):
    command = "echo FIRST-$((1+1)); seq 5000; python model.py 3; echo LAST-$((1+1))"
    first = [WRITE, propose(methodology="THE-METHOD"), call("run_experiment", command=command)]
    lab.serve([*first, propose(), run()]).research(experiments=2, experiments_per_session=1)
    briefing = lab.requests("scientist")[3]["messages"][1]["content"]
    assert "This is session 2" in briefing and "Experiment 1: validation rmse" in briefing
    assert "THE-METHOD" in briefing and "5000\nLAST-2" in briefing and "FIRST-2" not in briefing
