"""A study's files: the page, the CSV tables and the JSON."""

import csv
import io
import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from socratic.evals.outcome import Run
from socratic.evals.summary import SCORES, Summary
from socratic.evals.tables import NAME_COLUMNS, headline, outcome_text, score_label, tables
from socratic.report import html
from socratic.report.charts import axes_for
from socratic.report.text import printable
from socratic.run.folder import write_whole
from socratic.run.result import best_experiment

TEMPLATES = Path(__file__).with_name("templates")
_RUN_COLUMNS = (
    *("task", "item", "advisor", "model", "search", "seed"),
    *("outcome", "score", "headline", *SCORES, "status", "reason"),
    *("experiments", "rounds", "review_calls", "advice_tokens", "turns", "calls", "tokens"),
    *("cost", "seconds", "flagged", "answer", "error", "run"),
)


def write_reports(name: str, runs: list[Run], summary: Summary, out: Path) -> None:
    write_whole(out / "study.json", json.dumps({"runs": runs, "summary": summary}) + "\n")
    write_whole(out / "runs.csv", _csv([_run_row(run) for run in runs]))
    write_whole(out / "scores.csv", _csv(summary["scores"]))
    write_whole(out / "comparisons.csv", _csv(summary["comparisons"] + summary["overall"]))
    write_whole(out / "report.html", _page(name, runs, summary, out))


def _page(name: str, runs: list[Run], summary: Summary, out: Path) -> str:
    def link(run: Run) -> str | None:
        page = Path(run["run"], "report.html").absolute()
        return quote(str(page.relative_to(out))) if page.exists() else None

    template = html.environment(TEMPLATES).get_template("study.html")
    functions = (link, axes_for, headline, outcome_text, score_label, tables)
    helpers = {each.__name__: each for each in functions}
    return template.render(
        helpers, name=name, runs=runs, summary=summary, name_columns=NAME_COLUMNS
    )


def _run_row(run: Run) -> dict[str, Any]:
    row = run | {key: best_experiment(run).get(key) for key in SCORES}
    row |= {"experiments": len(run["experiments"]), "flagged": " ".join(map(str, run["flagged"]))}
    return {key: row[key] for key in _RUN_COLUMNS}


def _csv(rows: list[dict[str, Any]]) -> str:
    flat = [_flat(row) for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in flat for key in row)))
    writer.writeheader()
    writer.writerows(flat)
    return text.getvalue()


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    """One value a cell. An interval takes two, and other lists are only in the JSON."""
    flat: dict[str, Any] = {}
    for key, value in row.items():
        if key == "interval":
            flat["low"], flat["high"] = value or (None, None)
        elif isinstance(value, str):  # A spreadsheet would run a model's answer as a formula.
            is_formula = value.lstrip().startswith(("=", "+", "-", "@"))
            flat[key] = f"'{printable(value)}" if is_formula else printable(value)
        elif not isinstance(value, list):
            flat[key] = value
    return flat
