"""Write task.md: all that the agents are told of the task."""

from collections import Counter
from pathlib import Path

import numpy as np

from socratic.run.settings import Settings
from socratic.tasks.reading.encoding import open_text
from socratic.tasks.reading.numbers import is_missing, to_numbers
from socratic.tasks.reading.table import Table, some
from socratic.tasks.scoring.metrics import Metric
from socratic.tasks.task import Scoring

_MOST_FILES = 30
_MOST_COLUMNS = 100
# In characters. The brief is part of every prompt.
_LONGEST_DESCRIPTION = 20_000
_LONGEST_PROFILE = 8000


def write_brief(
    description: Path | None, settings: Settings, data: Path, sections: list[str]
) -> str:
    goal = settings.goal
    text = describe(description, settings.encoding) if description else ""
    about = [text, f"The user's goal: {goal}" if goal else ""]
    if text:
        about.append("Where the description above differs from what follows, what follows holds.")
    parts = ["# Task", *about, _files(data), *sections]
    return "\n\n".join(filter(None, parts)) + "\n"


def with_section(text: str, section: str) -> str:
    """The brief with this section in place of ours of the same heading, or else at its end."""
    heading = section.partition("\n")[0]
    before, found, rest = text.rpartition(f"\n{heading}\n")
    if not found:
        return f"{text}\n{section}\n"
    _, following, after = rest.partition("\n## ")
    return f"{before}\n{section}\n{following}{after}"


def without_columns(text: str, names: list[str]) -> str:
    """The brief without the lines that `columns_section` gave these columns."""
    starts = tuple(f"- {some([name])}: " for name in names)
    return "".join(line for line in text.splitlines(True) if not line.startswith(starts))


def scoring_section(
    scoring: Scoring, metric: Metric | None, maximize: bool, code: str | None = None
) -> str:
    measure = f"The metric is {metric.name} ({metric.title}). " if metric else ""
    measure += f"Its code is in {code}. " if code else ""
    how = {
        "sealed": "Each experiment's `predict` command is run for you in a fresh folder, where "
        "data/test.csv has the validation rows among others, and its submission is scored.",
        "reported": "Each experiment must write its own honest estimate of its score on unseen "
        "data, one number and nothing else, to score.txt. That number picks the best experiment.",
        "command": "After each experiment the user's own program scores what it left in the "
        "workspace. The files under data/ are read-only: copy any that you need to change.",
    }[scoring]
    return f"## Score\n\n{measure}{'Higher' if maximize else 'Lower'} is better. {how}"


def sample_section(names: list[str], rows: int) -> str:
    return (
        "## Submission\n\nEach experiment must write submission.csv in the workspace, with the "
        f"columns ({some(names, 12)}) and the {rows:,} rows of data/sample_submission.csv."
    )


def describe(path: Path, encoding: str | None) -> str:
    try:
        with open_text(path, encoding) as file:
            text = "\n".join(file.read(_LONGEST_DESCRIPTION + 1).splitlines())
    except UnicodeError:
        text = path.read_text("utf-8", errors="replace").replace("\0", "")
    rest = f"\n\n(This goes on in data/{path.name}.)" if len(text) > _LONGEST_DESCRIPTION else ""
    return text[:_LONGEST_DESCRIPTION].strip() + rest


def _files(data: Path) -> str:
    entries = sorted(data.iterdir(), key=lambda path: (path.suffix != ".csv", path.name))
    lines = [f"- data/{path.name}{'/' * path.is_dir()}" for path in entries[:_MOST_FILES]]
    if len(entries) > _MOST_FILES:
        lines.append(f"- and {len(entries) - _MOST_FILES:,} more")
    return "## Files\n\n" + "\n".join(lines) if lines else ""


def columns_section(table: Table, heading: str, first: list[str]) -> str:
    """A line for each column, so that Socrates can ask about them. `first` go at the top."""
    names = list(dict.fromkeys([*first, *table.names]))
    lines, length = [], 0
    for name in names[:_MOST_COLUMNS]:
        line = f"- {some([name])}: {_profile(table.column(name))}"
        if (length := length + len(line)) > _LONGEST_PROFILE:
            break
        lines.append(line)
    if rest := names[len(lines) :]:
        lines.append(f"- The other columns are {some(rest, 20)}.")
    return f"## Columns\n\n{heading}\n\n" + "\n".join(lines)


def _profile(cells: list[str]) -> str:
    filled = [cell for cell in cells if not is_missing(cell)]
    if not filled:
        return "always empty or NA"
    numbers, counts = to_numbers(filled), Counter(filled)
    if len(counts) > 2 and not np.isnan(numbers).any():
        low, middle, high = (f"{each:.7g}" for each in np.quantile(numbers, [0, 0.5, 1]))
        said = f"{len(counts):,} numbers from {low} to {high}, median {middle}"
    elif len(counts) > max(20, len(filled) / 2):
        length = round(float(np.median([len(cell) for cell in filled])))
        said = f"{len(counts):,} texts of about {length} characters, such as {filled[0][:30]!r}"
    else:
        common = (f"{cell[:30]!r} {_share(n, len(cells))}" for cell, n in counts.most_common(3))
        said = f"{len(counts):,} value{'s' * (len(counts) > 1)}: {', '.join(common)}"
    gaps = len(cells) - len(filled)
    return said + (f"; {_share(gaps, len(cells))} empty or NA" if gaps else "")


def _share(count: int, total: int) -> str:
    percent = 100 * count / total
    return f"{percent:.0f}%" if 1 <= percent <= 99 or count == total else f"{percent:.2f}%"
