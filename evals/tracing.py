"""A study on LangSmith: a data set, an experiment a condition, and each run's trace inside it."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import langsmith
from langsmith.schemas import Example
from langsmith.utils import LangSmithError

from socratic.run.errors import InputError, RunError
from socratic.run.keys import environment

if TYPE_CHECKING:
    from socratic.evals.run_specs import RunSpec
    from socratic.evals.scheduler import Scheduler

_OUTPUTS = ("outcome", "score", "status", "reason", "error", "answer", "experiments", "usage")
_FEEDBACK = ("score", "rounds", "review_calls")


def connect() -> langsmith.Client:
    found = environment()
    key, url = (
        found.get(f"LANGSMITH_{name}") or found.get(f"LANGCHAIN_{name}")
        for name in ("API_KEY", "ENDPOINT")
    )
    if not key:
        raise InputError("--langsmith needs a key. Set LANGSMITH_API_KEY.")
    return langsmith.Client(url, api_key=key, workspace_id=found.get("LANGSMITH_WORKSPACE_ID"))


@contextmanager
def within_trace(trace: dict[str, str]) -> Iterator[None]:
    """In a run's process, trace the run as a part of the study's row for it."""
    client = connect()
    parent = langsmith.RunTree.from_headers(trace, ls_client=client)  # type: ignore[arg-type]
    try:
        with langsmith.tracing_context(enabled=True, parent=parent, client=client):
            yield
    finally:
        client.flush()


def run_traced(name: str, scheduler: "Scheduler", client: langsmith.Client) -> None:
    """Run the study a condition at a time. A run that has its result is uploaded as it is."""
    conditions: dict[str, list[RunSpec]] = {}
    for spec in sorted(scheduler.runs, key=lambda spec: spec.match is not None):
        conditions.setdefault(spec.condition, []).append(spec)
    try:
        examples = _data_set(name, next(iter(conditions.values())), client)
        for specs in conditions.values():
            if not scheduler.launcher.stopped:
                _experiment(name, specs, examples, scheduler, client)
    except LangSmithError as error:
        raise RunError(f"LangSmith failed: {error}. Mend that, or drop --langsmith.") from None


def _inputs(spec: "RunSpec") -> dict[str, Any]:
    question = {"item": spec.question.id, "question": spec.subject} if spec.question else {}
    return {"task": spec.task.name, "seed": spec.seed, **question}


def _data_set(name: str, specs: list["RunSpec"], client: langsmith.Client) -> list[Example]:
    rows = [
        {
            "inputs": _inputs(spec),
            "reference_outputs": {"answer": spec.question and spec.question.answer},
        }
        for spec in specs
    ]
    # Named after its content, so that a study that has grown gets a data set of its own.
    title = f"socratic-{name}-{hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:8]}"
    if client.has_dataset(dataset_name=title):
        data_set = client.read_dataset(dataset_name=title)
    else:
        data_set = client.create_dataset(title)
    there = [example.inputs for example in client.list_examples(dataset_id=data_set.id)]
    if missing := [row for row in rows if row["inputs"] not in there]:
        client.create_examples(dataset_id=data_set.id, examples=missing)
    return list(client.list_examples(dataset_id=data_set.id))


def _experiment(
    name: str,
    specs: list["RunSpec"],
    examples: list[Example],
    scheduler: "Scheduler",
    client: langsmith.Client,
) -> None:
    by_inputs = {json.dumps(_inputs(spec), sort_keys=True): spec for spec in specs}

    def study_run(inputs: dict[str, Any]) -> dict[str, Any]:
        row = langsmith.get_current_run_tree()
        spec = by_inputs[json.dumps(inputs, sort_keys=True)]
        run = scheduler.run(spec, row.to_headers() if row else None)
        return {key: run[key] for key in (*_OUTPUTS, *_FEEDBACK)}

    def figures(outputs: dict[str, Any]) -> Any:
        # LangSmith refuses a score of 100,000 or more, and an error in dollars can be one.
        return [
            {"key": key, "score": value} if abs(value) < 99_999 else {"key": key, "value": value}
            for key in _FEEDBACK
            if (value := outputs.get(key)) is not None
        ]

    langsmith.evaluate(
        study_run,
        data=examples,
        evaluators=[figures],
        experiment_prefix=f"{name}-{specs[0].condition}",
        metadata={"advisor": specs[0].advisor, "model": scheduler.runs[specs[0]]["model"]},
        max_concurrency=scheduler.launcher.jobs,
        client=client,
    )
    client.flush()
