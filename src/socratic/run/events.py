"""The events of a transcript. An event's `kind` is its class's name in lower case.

Each also gets `event_id` (its byte offset), `time` (Unix) and `seconds` (the running time so far).
An `experiment` event has the fields of `state.Experiment`: one an attempt, and an id's last holds.
"""

from typing import Any, NamedTuple, Protocol

from socratic.run.settings import Role
from socratic.run.state import Move


class TypedEvent(Protocol):
    def _asdict(self) -> dict[str, Any]: ...


def kind_of(event: TypedEvent) -> str:
    return type(event).__name__.lower()


class Start(NamedTuple):
    """Written again, as `resumed`, when an ended run goes on or its settings change."""

    graph: str
    subject: str
    settings: dict[str, Any]
    metric: str | None
    maximize: bool | None
    scoring: str | None
    sandbox: str
    models: dict[Role, str]
    replay: bool
    resumed: bool
    targets: list[str] | None = None
    table: str | None = None  # The name of the labelled table's file.
    split: dict[str, Any] | None = None  # `by`, `columns`, `why` and perhaps `override`.
    positive: str | None = None  # The positive class of a lone target with two.
    withheld: list[dict[str, str]] | None = None  # Columns that agents never got.


class Note(NamedTuple):
    text: str
    warning: bool = False
    doing: bool = False  # It names a long step that now begins, for the status line.


class Usage(NamedTuple):
    role: Role
    input_tokens: int
    output_tokens: int
    cost: float | None


class Message(NamedTuple):
    speaker: Role
    text: str


class Call(NamedTuple):
    speaker: Role
    name: str
    args: dict[str, Any]


class Output(NamedTuple):
    speaker: Role
    name: str
    text: str
    ran: bool  # False if the call was refused or skipped.


class Question(NamedTuple):
    text: str  # What the run waits for the person to answer.


class Reply(NamedTuple):
    text: str  # The person's answer.


class Told(NamedTuple):
    text: str  # The person's standing note.
    inbox: int  # Its place in the inbox, from 1.


class Files(NamedTuple):
    """Copies of what an agent saved under `outputs/`."""

    paths: list[str]  # Relative to the run folder.
    experiment: int | None  # The experiment that they belong to, if any.
    answer: int | None  # In a dialogue, the number of the question, from 1.


class End(NamedTuple):
    reason: str
    answer: str | None
    error: str | None
    constant: dict[str, float | None] | None = None
    forecast: dict[str, Any] | None = None  # Under `--horizon`: how far ahead, and what it needs.
    verdict: dict[str, Any] | None = None  # `outcome` against a constant, `text` and `baseline`.
    holdouts: dict[str, Any] | None = None
    refit: bool | None = None
    submission: bool | None = None
    rerun: bool | None = None
    delivery_began: int | None = None  # The `event_id` from which warnings are about this delivery.
    delivered: dict[str, Any] | None = None  # None if it is the best experiment alone.
    reproduced: dict[str, bool] | None = None  # With those that were tried only for the delivery.
    predictor: str | None = None
    holdout_plots: list[dict[str, Any]] | None = None  # Of the delivered model, for the report.
    baseline: dict[str, Any] | None = None
    # For a codebase:
    gain: dict[str, Any] | None = None  # The last measurement, of the winner and the baseline.
    patch: bool | None = None  # False if nothing beat the baseline.
    branch: str | None = None


# Research.


class Baseline(NamedTuple):
    validation: float  # Of a table's baseline, or of a codebase untouched.
    varies: bool
    leans_on: dict[str, float] | None = None


class Session(NamedTuple):
    number: int
    why: str
    move: Move | None = None  # In a tree search.


class Launch(NamedTuple):
    """A tree search has given an attempt to a worker. Its `experiment` event comes later."""

    id: int
    attempts: int  # This one included.
    worker: int
    parents: list[int]
    hypothesis: str
    command: str


class Plan(NamedTuple):
    hypothesis: str
    methodology: str
    expected_outcome: str
    answers: str


class Answers(NamedTuple):
    text: str  # The Scientist's answer to a round, in plain text.


class Withheld(NamedTuple):
    text: str  # The advisor's words that the Scientist never saw.
    why: str


class Verdict(NamedTuple):
    round: int
    rounds: int
    outcome: str  # approved or questions; from baseline-pi, opened or encouraged
    questions: list[str]
    neutral: bool
    text: str  # As the Scientist got it.


class Deadlock(NamedTuple):
    outcome: str  # proceeded or rejected


class Delivering(NamedTuple):
    best: int  # The experiments are over, and what the user takes away is being checked.


class Overruled(NamedTuple):
    """A ruling came during the delivery, which is begun again."""

    delivery_began: int  # As in `End`.


class Excluded(NamedTuple):
    id: int  # Of the experiment.
    why: str
    inbox: int = 0  # Its place in the inbox, if it is the person's.
    by: str = "person"  # Or scientist.


class Dropped(NamedTuple):
    columns: list[str]
    by: str  # person or scientist
    why: str
    before: float | None  # The best score until then.
    excluded: list[int]  # The experiments that read one of the columns.


class Resplit(NamedTuple):
    """The rows were sealed again, which excludes every earlier experiment."""

    columns: list[str]
    why: str
    split: dict[str, Any]


class Closing(NamedTuple):
    reason: str  # Why the experiments are over. The Scientist's last turn begins.


class Report(NamedTuple):
    text: str  # The Scientist's closing report. It is reviewed as a plan is.


class Closed(NamedTuple):
    outcome: str  # approved, doubts, or unreviewed under the control conditions
    doubts: list[str]  # The questions that were left open.


# Dialogue.


class Problem(NamedTuple):
    text: str  # The question, or a follow-up.


class Turn(NamedTuple):
    number: int
    speaker: Role


class Proposal(NamedTuple):
    speaker: Role
    problem: str
    answer: str
    assumptions: str
    steps: str
    checks: str


class Proofread(NamedTuple):
    passed: bool
    text: str
    final: bool  # Whether it judges a proposal.
