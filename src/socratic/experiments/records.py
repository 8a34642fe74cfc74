"""The experiments' records: the files from which a new session learns what happened."""

from socratic.agents.run import Run
from socratic.experiments.stored_code import left_out
from socratic.run.diffs import LARGEST_FILE, read_both_ends
from socratic.run.folder import RunFolder, remove, write_whole
from socratic.run.keys import redact
from socratic.run.prompts import clip, prompt
from socratic.run.result import BASELINE, deciding_score
from socratic.run.state import Entry, Experiment, Rejection, Review

_LAST_RESULT_PART = 2_000  # Characters each for the result, the plan and the log.
_LATEST = 20


def begin(folder: RunFolder, number: int, review: Review) -> None:
    """Record the plan and its review. A failed attempt's log and score are kept."""
    record = folder.record(number)
    write_whole(record / "plan.md", prompt("plan", plan=review["plan"], answers="", revised=False))
    write_whole(record / "review.md", "\n\n".join(review["sections"]) or "Not reviewed.")
    for name in ("log", "score") if review["attempts"] else ():
        latest, kept = record / f"{name}.txt", record / f"{name}.{review['attempts']}.txt"
        if latest.exists() and not kept.exists():
            latest.replace(kept)


def close(run: Run, experiment: Experiment, best: Experiment | None) -> str:
    """Record an attempt's result, and return it as both agents are told it."""
    finding = prompt(
        "finding",
        task=run.task,
        experiment=experiment,
        best=best,
        key=deciding_score(run.task.scoring),
        improves=best and run.best([best, experiment]) != best,
        left_out=left_out(run.folder, experiment["id"]) if run.task.measures_edits else [],
    )
    score = run.folder.record(experiment["id"]) / "score.txt"
    predict = f"Its `predict` command: {line}\n" if (line := experiment.get("predict")) else ""
    write_whole(score, f"{finding}\nCommand: {experiment['command']}\n{predict}")
    return finding


def write_answers(folder: RunFolder, memory: list[Entry]) -> None:
    """Write `answers.md`, which keeps the person's answers for later sessions."""
    remove(folder.briefing / "answers.md")
    if answers := [f"- {entry['text']}\n" for entry in memory if entry["speaker"] == "person"]:
        write_whole(folder.briefing / "answers.md", "".join(answers))


def write_overview(run: Run, experiments: list[Experiment], rejected: list[Rejection]) -> str:
    """Write `experiments/overview.md` and `best_score.txt`.

    Return the overview for a briefing, which does not grow with the run: the best and the latest.
    """
    folder, key, best = run.folder, deciding_score(run.task.scoring), run.best(experiments)
    no_score = "the untouched code's" if run.task.measures_edits else "none yet"
    score = f"{dict(best)[key]:.6g}" if best else no_score
    write_whole(folder.briefing / "best_score.txt", score + "\n")

    facts = {"task": run.task, "settings": run.settings, "key": key, "count": len(experiments)}
    facts["answers"] = (folder.briefing / "answers.md").exists()
    facts["baseline"] = run.settings.baseline and _baseline_finding(run)
    whole = prompt("overview", experiments=experiments, rejected=rejected, **facts)
    write_whole(folder.experiments / "overview.md", whole + "\n")
    listed = [each for each in experiments[:-_LATEST] if each is best] + experiments[-_LATEST:]
    return prompt("overview", experiments=listed, rejected=rejected[-_LATEST:], **facts)


def _baseline_finding(run: Run) -> str | None:
    """None if it was scored on other tables, as before a drop or a new split."""
    from socratic.experiments.baseline.fit import fit_on_all_columns

    path = run.folder.record(BASELINE) / "score.txt"
    return path.read_text("utf-8") if path.exists() and fit_on_all_columns(run) else None


def result_of(run: Run, experiment: Experiment, title: str) -> str:
    """An experiment's result, plan and end of its log, for a Scientist that has not seen them.

    An excluded one has the reason in place of its scores, which the log may repeat.
    """
    number = experiment["id"]
    finding, plan, log = (
        redact(read_both_ends(run.folder.record(number) / name, LARGEST_FILE)).strip()
        for name in ("score.txt", "plan.md", "log.txt")
    )
    if why := experiment.get("excluded"):
        finding, log = f"Experiment {number} no longer counts. {why}", ""
    return prompt(
        "past_result",
        title=title,
        finding=clip(finding, _LAST_RESULT_PART),
        plan=clip(plan, _LAST_RESULT_PART),
        log=log[-_LAST_RESULT_PART:],
        record=record_path(run, number),
    )


def record_path(run: Run, number: int) -> str:
    """Where the Scientist finds a record."""
    path = run.folder.record(number).relative_to(run.folder.root)
    return f"../{path}" if run.task.bare_workspace else str(path)
