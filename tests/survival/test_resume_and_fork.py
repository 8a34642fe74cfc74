import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from lab import APPROVED, FINISH, WRITE, bash, call, propose, run

from socratic import InputError
from socratic.api import runner
from socratic.run.folder import RunFolder


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_finished_run_stays_as_it_is_until_a_budget_is_raised(lab):
    first = lab.serve([WRITE, propose("First."), run(2), propose(), run()]).research()
    assert lab.resume() == first and len(lab.requests("scientist")) == 3
    result = lab.resume(experiments=2)
    assert (result["best"], result["usage"]["scientist"]["calls"]) == (2, 5)
    assert "First." in lab.prompts("socrates")[-1]


def test_a_change_of_model_starts_a_new_session(lab):
    lab.serve(
        [WRITE, call("ask_human", "OLD", question="Go?")], other=[propose(), run()]
    ).research()
    result = lab.resume("Go.", scientist_model="other")
    assert result["experiments"][0]["session"] == 2
    assert "OLD" not in lab.prompts("other")[0]


@pytest.mark.parametrize(
    ("answer", "changes", "cause"),
    [("Hello.", {}, "not waiting"), (None, {"metric": "mae"}, "--metric cannot change")],
)
def test_a_refused_resume_leaves_the_run_sound(lab, answer, changes, cause):
    first = lab.serve([WRITE, propose(), run()]).research()
    with pytest.raises(InputError, match=cause):
        lab.resume(answer, **changes)
    assert lab.resume() == first


def test_a_waiting_run_keeps_waiting_and_keeps_new_settings(lab):
    lab.serve(
        [WRITE, call("ask_human", question="Go?"), propose(), run(), propose(), run()]
    ).research()
    assert lab.resume(experiments=2)["question"] == "Go?"
    assert len(lab.resume("Go.")["experiments"]) == 2


def test_a_moved_run_resumes_without_the_original_table(lab):
    lab.serve([WRITE, call("ask_human", question="Go?"), propose(), run()]).research()
    lab.table.unlink()
    moved = shutil.move(lab.out, lab.root / "else where")
    assert runner.resume(moved, answer="Go.")["status"] == "finished"
    assert not lab.out.exists()


def test_only_the_latest_checkpoint_and_one_an_experiment_are_kept(lab):
    lab.serve([WRITE, propose(), run("x"), run(), *[bash("ls"), bash("pwd")] * 4, propose(), run()])
    lab.research(experiments=2)
    with closing(sqlite3.connect(lab.folder.checkpoints)) as database:
        assert database.execute("SELECT count(*) FROM checkpoints").fetchone() == (3,)


def test_a_fork_starts_from_the_state_and_code_after_an_experiment(lab):
    later = [bash("echo '# LATER' >> model.py"), propose("LATER idea."), run(3)]
    lab.serve([WRITE, propose("Early idea."), run(2), *later]).research(experiments=2)
    before = files(lab.out)
    lab.serve([bash("cat model.py best_score.txt; grep -r LATER experiments/"), propose(), run(4)])
    changes = {"out": "fork", "advisor": "naive", "base_url": lab.server.url}
    result = runner.fork(lab.out, 1, changes)

    assert files(lab.out) == before
    assert [each["hypothesis"] for each in result["experiments"]] == ["Early idea.", "A line fits."]
    assert all(each["holdout"] for each in result["experiments"])
    assert "slope" in lab.prompts("scientist")[1] and "# LATER" not in lab.prompts("scientist")[1]
    memory = lab.prompts("socrates")[0]
    assert "Early idea." in memory and "LATER" not in memory and "newcomer" in memory
    assert lab.server.malformed == []

    lab.serve([FINISH], [APPROVED])
    again = runner.fork("fork", 1, {"out": "again", "base_url": lab.server.url})
    assert len(again["experiments"]) == 1


def test_a_fork_needs_an_experiment_and_a_free_folder(lab):
    lab.serve([WRITE, propose(), run()]).research()
    with pytest.raises(InputError, match="experiment 2"):
        runner.fork(lab.out, 2, {"out": "fork"})
    with pytest.raises(InputError, match="already holds a run"):
        runner.fork(lab.out, 1, {"out": str(lab.out)})
    assert not (lab.root / "fork").exists()


def test_a_folder_from_a_later_version_is_refused(lab):
    lab.serve([FINISH]).research()
    lab.folder.manifest.write_text(json.dumps(lab.folder.read_manifest() | {"format": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        RunFolder.open(lab.out)
