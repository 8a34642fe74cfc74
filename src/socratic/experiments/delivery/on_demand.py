"""A `best/` to predict with, for a run that has not ended or that an older version delivered."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.log import EventLog
from socratic.agents.run import Run
from socratic.experiments.baseline.fit import last_fit
from socratic.experiments.delivery import swap
from socratic.experiments.delivery.best_folder import BestFolder
from socratic.experiments.delivery.selection import Selection
from socratic.experiments.progress import with_exclusions
from socratic.run.errors import InputError, RunError
from socratic.run.folder import remove
from socratic.run.locks import hold, is_live
from socratic.run.result import BASELINE, latest_experiments, read_result
from socratic.run.transcript import Event, read_events


@contextmanager
def predictor_folder(run: Run, say: Callable[[str], None]) -> Iterator[Path]:
    """An ended run gets its `best/` again. For any other, one is made that is thrown away."""
    folder, result = run.folder, read_result(run.folder)
    dropped = {each["column"] for each in result["dropped"]}
    if any(set(entry.get("columns", ())) - dropped for entry in read_events(folder.inbox)):
        raise InputError(f"{folder.root} has yet to act on a drop. Wait for it, or resume it.")
    events: list[Any] = latest_experiments(read_events(folder.transcript))
    usable = [e for e in with_exclusions(events, read_events(folder.inbox)) if run.best([e])]
    delivered = result["delivered"] or {"experiments": {}}
    weights = {int(number): weight for number, weight in delivered["experiments"].items()}
    # The baseline may read columns that an experiment left out, until a delivery has seen to that.
    if (BASELINE in weights or not events) and (baseline := last_fit(run)):
        usable.append(baseline)
    if not usable:
        raise InputError(f"{folder.root} has no scored experiment to predict with.")
    has_ended = bool(weights) and weights.keys() <= {each["id"] for each in usable}

    def tell(event: Event) -> None:
        say(event["text"])

    budget = Budget(run, {})
    no_refit = None if has_ended else "The run has not ended."
    selection = Selection(run, EventLog(io.BytesIO(), budget, [tell]), budget, no_refit)
    members = selection.ready(usable, weights) if has_ended else []
    if members:
        with hold(folder.lock):
            remove(folder.best_draft)
            BestFolder(run, folder.best_draft).fill_with_predictor(members, delivered)
            swap.swap_in(folder)
        yield folder.best
        return
    if run.task.forecast and is_live(folder):
        raise InputError(
            f"{folder.root} is at work, and a forecast needs a fit on the latest rows, which comes "
            "at its end. Wait for that, or stop it."
        )
    with hold(folder.lock) if run.task.forecast else nullcontext():
        members = selection.choose(usable)
    if not members:
        faults = [f"Experiment {number}: {fault}" for number, fault in selection.faults.items()]
        raise RunError("\n".join(["No experiment has passed its checks.", *faults]))
    with tempfile.TemporaryDirectory(prefix="socratic-") as temp:
        scores = {"validation": None}
        BestFolder(run, best := Path(temp, "best")).fill_with_predictor(members, scores)
        yield best
