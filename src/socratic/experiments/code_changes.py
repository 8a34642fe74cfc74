"""The Scientist's code as Socrates is shown it: each change once, as a diff of bounded length."""

from collections.abc import Callable
from pathlib import Path

from socratic.agents.memory import MemoryFile
from socratic.agents.run import Run
from socratic.experiments.snapshots import ORIGINAL, STARTING_POINT, Snapshots, differences
from socratic.experiments.stored_code import code_snapshot, source_snapshot, without_model
from socratic.run.diffs import least_crowded_first
from socratic.run.keys import known_keys, redact
from socratic.run.prompts import clip, notice, prompt
from socratic.run.result import BASELINE
from socratic.run.state import Entry, Review
from socratic.tools.sandbox import kernel

# With a longer diff at each review, Socrates's memory is condensed so often that less than 90% of
# its prompts can be cached. The first code is shown only once, so it gets more room.
_LONGEST_DIFF, _LONGEST_FIRST = 4_000, 12_000
_LONGEST_PATCH = 40_000
_MOST_FILES = 20


def code_so_far(run: Run, memory: MemoryFile, take_code: Callable[[str], object]) -> Entry:
    """What has changed in the workspace's code since Socrates last saw it."""
    # Named after its place in the memory, so that a step that runs twice shows the same diff.
    name = f"review-{memory.length}"
    try:
        with kernel.paused(run.sandbox):
            take_code(name)
    except OSError as error:  # The Scientist can mend a full disk only if the run goes on.
        return notice(f"The Scientist's code could not be read: {error.strerror}.")
    if run.task.labelled:  # A model that the last experiment saved as text is not code.
        snapshots = Snapshots(run.folder)
        snapshots.save(name, without_model(snapshots.load(name)))
    if run.task.measures_edits:  # Against the last review, an undone edit would show too.
        before, from_start = STARTING_POINT, True
    else:
        shown = (each["code"] for each in reversed(memory.read()) if "code" in each)
        before = next(shown, code_snapshot(0))
        # A session of a tree search begins with its parent's code as the last shown.
        from_start = run.settings.search == "tree" and not before.startswith("review-")
    changes = _diff(run, before, name)
    return notice(prompt("code_so_far", changes=changes, from_start=from_start)) | {"code": name}


def since_review(run: Run, number: int, review: Review) -> str:
    """How an experiment's code differs from what Socrates had seen when it reviewed the plan."""
    return _diff(run, review.get("code", code_snapshot(number - 1)), code_snapshot(number))


def whole_patch(run: Run, number: int) -> str:
    """All of a codebase's edits up to an experiment."""
    return _diff(run, ORIGINAL, code_snapshot(number), _LONGEST_PATCH, context=3)


def _diff(run: Run, before: str, after: str, room: int = _LONGEST_DIFF, context: int = 1) -> str:
    snapshots, keys = Snapshots(run.folder), known_keys()
    old, new = snapshots.load(before), snapshots.load(after)
    # A copy of one of the baseline's files is shown by what was changed in it.
    baseline = snapshots.load(source_snapshot(BASELINE))
    old = {place: item for place, item in baseline.items() if place in new} | old
    either = old | new
    files = [Path(place) for place in differences(old, new) if either[place][0] == "file"]
    changed = [str(path) for path in least_crowded_first(files)]
    by_file = snapshots.diffs(old, new, changed[:_MOST_FILES], context=context)
    # Keys go before the cut, which could leave half of one.
    diffs = [redact(each, keys) for each in by_file.values() if each]
    if rest := changed[_MOST_FILES:]:
        diffs.append(redact(f"{len(rest):,} more files changed: {', '.join(rest)}", keys))
    return "\n".join(_fit(diffs, room if old else _LONGEST_FIRST))


def _fit(texts: list[str], room: int) -> list[str]:
    """Cut the longest texts first, so that a large generated file cannot hide a short script."""
    fitted = {}
    for done, text in enumerate(sorted(texts, key=len)):
        fitted[text] = clip(text, room // (len(texts) - done))
        room -= len(fitted[text])
    return [fitted[text] for text in texts]
