"""The commands that steer a run from outside its process."""

import json
import shlex
import sys
from argparse import Namespace
from typing import Any

from socratic.api import answers, steering
from socratic.report import wording
from socratic.report.findings import findings
from socratic.report.text import printable
from socratic.run.folder import RunFolder
from socratic.run.result import Result, read_result


def tell(options: Namespace) -> int:
    result = steering.tell(RunFolder.open(options.run), options.text)
    when = "from their next request on" if result["status"] == "running" else "once it goes on"
    return _reply(options, result, f"Noted. The run's agents will have it {when}.")


def exclude(options: Namespace) -> int:
    folder = RunFolder.open(options.run)
    earlier = read_result(folder)["warnings"]
    result = steering.exclude(folder, options.experiment, options.why)
    lines = [f"Experiment {options.experiment} is excluded.", *_delivered(result, earlier)]
    later = steering.descendants(folder, options.experiment)
    if later and result["scoring"] == "repository":
        lines.append(f"These hold its edit, and are ruled out too: {', '.join(map(str, later))}.")
    elif later:
        again = shlex.join(["socratic", "exclude", result["run"], str(later[0])])
        lines += [
            f"These were built on it, and still count: {', '.join(map(str, later))}.",
            f"Exclude each that shares its fault: {again}",
        ]
    return _reply(options, result, *lines)


def drop(options: Namespace) -> int:
    folder = RunFolder.open(options.run)
    earlier = read_result(folder)
    result = steering.drop(folder, options.columns, options.why)
    if not (columns := [each["column"] for each in result["dropped"][len(earlier["dropped"]) :]]):
        return _reply(options, result, "Noted. The run drops it before its agents' next request.")
    lines = [f"Dropped {', '.join(columns)}."]
    before = {each["id"] for each in earlier["experiments"] if each["excluded"]}
    if lost := [e["id"] for e in result["experiments"] if e["excluded"] and e["id"] not in before]:
        lines.append(f"That rules out experiment {', '.join(map(str, lost))}.")
    return _reply(options, result, *lines, *_delivered(result, earlier["warnings"]))


def stop(options: Namespace) -> int:
    folder = RunFolder.open(options.run)
    if (result := read_result(folder))["reason"]:
        return _reply(options, result, "The run had already ended.")
    earlier, result = result["warnings"], steering.stop(folder)
    return _reply(options, result, f"{wording.outcome(result)}.", *_delivered(result, earlier))


def hand_over_answer(options: Namespace, folder: RunFolder, changes: dict[str, Any]) -> bool:
    """Whether `resume --answer` has been served by a process that was asking in a terminal."""
    if taken := options.answer is not None and answers.hand_over(folder, options.answer, changes):
        _reply(options, read_result(folder), "The run has your answer, and goes on where it runs.")
    return taken


def _delivered(result: Result, earlier_warnings: list[str]) -> list[str]:
    """What a run that has ended now holds for the user, and any new warning."""
    warnings = [f"Warning: {text}" for text in result["warnings"] if text not in earlier_warnings]
    if not result["reason"] or not (result["experiments"] or result["delivered"]):
        return warnings
    lines = [line.text for line in findings(result)] or ["No experiment is left to deliver."]
    lines += [f"{key.title()}: {result[key]}" for key in ("submission", "patch") if result[key]]
    return lines + warnings


def _reply(options: Namespace, result: Result, *lines: str) -> int:
    print(printable("\n".join(lines)), file=sys.stderr if options.json else sys.stdout)
    if options.json:
        print(json.dumps(result))
    return 0
