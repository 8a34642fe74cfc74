import pytest

from socratic import InputError, Settings
from socratic.experiments.search.policy import next_move
from socratic.experiments.search.workers import gpu_of
from socratic.run.result import best_of
from socratic.tools.sandbox.machine import gpu_ids


def ended(number, score, *parents, **more):
    status = "failed" if score is None else "scored"
    facts = {"id": number, "status": status, "validation": score, "parents": list(parents)}
    return facts | {"within_noise": False} | more


def move(experiments, running=(), to_mend=(), drafts=2, workers=1):
    running = [{"id": number, "parents": parents} for number, *parents in running]
    found = next_move(
        experiments,
        running,
        list(to_mend),
        drafts=drafts,
        workers=workers,
        best_of=lambda some: best_of(some, "sealed", True),
    )
    return (found["kind"], *found["parents"])


DRAFTS = [ended(1, 5), ended(2, 7)]
STALE = [*DRAFTS, ended(3, 6, 2), ended(4, 7.1, 2, within_noise=True), ended(5, None, 4)]


def test_a_failure_is_mended_before_all_else():
    assert move([ended(1, None)], to_mend=[1]) == ("mend", 1)


def test_drafts_come_first_and_those_that_are_running_count():
    assert move([]) == move(DRAFTS[:1]) == ("draft",)
    assert move(DRAFTS[:1], running=[(2,)]) == ("improve", 1)
    assert move([], running=[(1,), (2,)], workers=3) == ("draft",)  # There is nothing to improve.


def test_workers_spread_over_the_best_few():
    assert move(DRAFTS, workers=3) == ("improve", 2)
    assert move(DRAFTS, running=[(3, 2)], workers=3) == ("improve", 1)
    assert move(DRAFTS, running=[(3, 2), (4, 1)], workers=3) == ("improve", 2)


def test_three_experiments_without_a_gain_beyond_noise_combine_lines_and_then_draft():
    assert move(STALE[:-1]) == ("improve", 4)
    assert move(STALE) == ("combine", 4, 1)
    assert move(STALE, running=[(6, 4, 1)], workers=2)[0] == "improve"
    again = [*STALE, ended(6, 6, 4, 1), *(ended(n, 6, 4) for n in (7, 8, 9))]
    assert move(again[:-1]) == ("improve", 4)
    assert move(again) == ("draft",)
    assert move([*again, ended(10, 1)]) == ("improve", 4)


def test_an_excluded_experiment_is_never_a_parent():
    without_best = [DRAFTS[0], DRAFTS[1] | {"excluded": "A leak."}]
    assert move(without_best) == ("draft",)
    assert move(without_best, drafts=1, running=[(3, 1)], workers=3) == ("improve", 1)
    assert move([STALE[0] | {"excluded": "A leak."}, *STALE[1:]], drafts=1) == ("draft",)


def test_each_worker_gets_a_gpu_of_its_own_while_there_are_enough(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    given = [gpu_of(worker, gpu_ids()) for worker in range(3)]
    assert given == [{"CUDA_VISIBLE_DEVICES": each} for each in "252"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert gpu_of(1, gpu_ids()) == {}


def test_workers_imply_a_tree_and_a_tree_stays_one():
    assert Settings().search == "linear"
    assert Settings(workers=2).search == Settings().changed({"workers": 2}).search == "tree"
    with pytest.raises(InputError, match="--search linear has no workers"):
        Settings(workers=2, search="linear")
    with pytest.raises(InputError, match="cannot become"):
        Settings(search="tree").changed({"search": "linear"})
