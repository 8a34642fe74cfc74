"""What research gained over the baseline, on the holdout, and what that cost."""

import json
from pathlib import Path
from typing import Any

from socratic.agents.budget import Budget
from socratic.agents.run import Run
from socratic.experiments.baseline.fit import fit_on_all_columns, left_out
from socratic.report.text import duration, money, number, rough
from socratic.run.result import BASELINE
from socratic.tasks.reading.table import some
from socratic.tasks.scoring import score as scoring
from socratic.tasks.scoring.sealed_rows import SealedRows

_OPENINGS = {
    "better": "Research beat the baseline beyond noise",
    "no better": "Research is within noise of the baseline",
    "worse": "Research fell short of the baseline beyond noise",
}


def baseline_scores(run: Run) -> dict[str, Any] | None:
    """The result's `baseline`: the scores of its fit on all columns."""
    if not (whole := fit_on_all_columns(run)):
        return None
    scores = {"validation": whole["validation"], "holdout": None}
    if not run.settings.holdout_command:
        holdout, *ends = scoring.score(run.folder, _answers(run), "holdout")
        return scores | {"holdout": holdout, "holdout_interval": ends}
    path = run.folder.whole_baseline / run.folder.holdout(BASELINE).name
    return scores | (json.loads(path.read_bytes()) if path.exists() else {})


def with_baseline(
    verdict: dict[str, Any], run: Run, budget: Budget, delivered: Path, members: list[int]
) -> dict[str, Any]:
    """Add to a verdict how the predictions of these members compare with the baseline's."""
    rows = SealedRows.load(run.folder, "holdout")
    if not (found := scoring.compare(rows, rows.guesses(delivered), rows.guesses(_answers(run)))):
        return verdict
    size = f"a {'gain' if found.gain >= 0 else 'loss'} of {rough(abs(found.gain))}"
    share = f" ({abs(found.gain / found.other):.1%})" if found.other else ""
    text = f"{_OPENINGS[found.outcome]}: {found.in_words}, {size}{share}."
    if (unread := _left_out_by_weight(run)) and found.outcome == "worse":
        # That is no fault of the research if one of them leaks.
        text = (
            f"The baseline's {number(found.other)} is no fair comparison: it also reads "
            f"{some(unread)}, which the experiments left out. It holds only if those are known in "
            "real use."
        )
    elif unread:
        text += f" The baseline also reads {some(unread)}, which the experiments left out."
    elif members == [BASELINE]:
        text = "Research did not beat the baseline, so that is what is delivered."
    elif run.task.forecast:  # The verdict is against the same forecast already.
        text = "The naive forecast is also the baseline."
    elif found.outcome == "worse" and BASELINE not in members:
        text += " It is not delivered, as it lost on validation or no experiment reads its columns."
    seconds = budget.seconds - budget.baseline_seconds()
    price = f"{money(budget.cost)}, " if budget.cost else ""
    text += f" Research took {price}{budget.tokens:,} tokens and {duration(max(seconds, 0))}."
    figures = {
        "outcome": found.outcome,
        "gain": found.gain,
        "interval": found.interval,
        "text": text,
    }
    return verdict | {"text": f"{verdict['text']} {text}", "baseline": figures}


def _left_out_by_weight(run: Run) -> list[str]:
    """Those that the baseline leans on most come first."""
    whole = fit_on_all_columns(run)
    losses = (whole["evidence"]["leans_on"] if whole and "evidence" in whole else None) or {}
    return sorted(left_out(run), key=lambda name: -losses.get(name, 0))


def _answers(run: Run) -> Path:
    return run.folder.whole_baseline / run.folder.measured(BASELINE).name
