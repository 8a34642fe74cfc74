"""The policy of `--search tree`: what the next session starts from. It is a pure function."""

from collections.abc import Callable

from socratic.run.result import parents_of
from socratic.run.state import Attempt, Experiment, Move

BestOf = Callable[[list[Experiment]], Experiment | None]

PATIENCE = 3  # Experiments without a gain beyond noise, before the search looks elsewhere.
_BEST_FEW = 3


def next_move(
    ended: list[Experiment],
    running: list[Attempt],
    to_mend: list[int],
    *,
    drafts: int,
    workers: int,
    best_of: BestOf,
) -> Move:
    """`ended` is in the order of ending. `to_mend` have failed with retries left."""
    if to_mend:
        return {"kind": "mend", "parents": to_mend[:1]}
    parents = {each["id"]: parents_of(each) for each in (*ended, *running)}
    excluded = {each["id"] for each in ended if each.get("excluded")}
    roots = sorted(number for number in parents.keys() - excluded if not parents[number])
    few = _best_few(ended, min(workers, _BEST_FEW), best_of)
    if len(roots) < drafts or not few:
        return {"kind": "draft", "parents": []}

    looked_elsewhere = [*roots[drafts:], *(n for n in parents if len(parents[n]) > 1)]
    since = max(looked_elsewhere, default=0)
    if sum(each["id"] > since for each in _since_last_gain(ended, best_of)) < PATIENCE:
        busy = [each["parents"][:1] for each in running]
        return {"kind": "improve", "parents": min(([number] for number in few), key=busy.count)}

    lines = _lines(parents)
    other = best_of([each for each in ended if lines[each["id"]].isdisjoint(lines[few[0]])])
    if other and [few[0], other["id"]] not in parents.values():
        return {"kind": "combine", "parents": [few[0], other["id"]]}
    return {"kind": "draft", "parents": []}


def _best_few(ended: list[Experiment], count: int, best_of: BestOf) -> list[int]:
    few: list[int] = []
    while len(few) < count and (best := best_of([e for e in ended if e["id"] not in few])):
        few.append(best["id"])
    return few


def _since_last_gain(ended: list[Experiment], best_of: BestOf) -> list[Experiment]:
    for count in range(len(ended), 0, -1):
        last = ended[count - 1]
        if best_of(ended[:count]) is last and not last["within_noise"]:
            return ended[count:]
    return ended


def _lines(parents: dict[int, list[int]]) -> dict[int, set[int]]:
    """The drafts that each experiment descends from."""
    lines: dict[int, set[int]] = {}
    for number in sorted(parents):
        lines[number] = {root for parent in parents[number] for root in lines[parent]} or {number}
    return lines
