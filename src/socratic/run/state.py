"""What a checkpoint holds. All of it is plain JSON, so that any later version can read it."""

from operator import or_
from typing import Annotated, Any, Literal, NotRequired, TypeVar, cast

from typing_extensions import TypedDict

from socratic.run.settings import Role, Settings


class Call(TypedDict):
    """A tool call, however the model wrote it."""

    id: str
    name: str
    args: dict[str, Any]
    native: bool  # False if it was read from the text. Its result then goes back as text.
    fault: NotRequired[str]  # Why it must not run.


class Usage(TypedDict):
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class Comparison(TypedDict):
    """Two versions of a codebase, measured side by side. A gain is positive if good."""

    before: float
    after: float
    gain: float
    interval: list[float] | None  # Of the gain, at 95%. None if neither score varied.
    repeats: int  # Measurements of each. 0 if the two are the same code.
    wins: bool  # Whether the gain is beyond noise.


class Edit(Comparison):
    """An experiment on a codebase, beside the best before it. It is kept if it wins."""

    against: int | None  # None for the untouched code.
    total_gain: float  # Over the untouched code, step by step.


class Evidence(TypedDict):
    """What the harness measured of a model on the validation rows."""

    # The loss in score when a column is shuffled, largest first. None if the time ran out.
    leans_on: dict[str, float] | None
    fails_on: list[str]  # The columns whose shuffling makes `predict` fail.
    unread: list[str]  # The columns whose shuffling changed no answer.
    reads_ids: bool
    too_good: bool  # Whether its score leaves under 1% of a constant guess's error.
    class_errors: dict[str, float]  # The share of each class's rows that it gets wrong.
    worst_rows_share: float | None  # Of the absolute error, in the worst twentieth of the rows.


class Experiment(TypedDict):
    """An experiment as the agents may know it: without its holdout score."""

    id: int
    session: int
    approved: bool
    rounds: int
    status: Literal["scored", "failed"]
    validation: float | None
    validation_interval: list[float] | None
    claimed: float | None
    within_noise: bool | None  # Whether its gain over the best before it could be chance.
    hypothesis: str
    command: str
    attempts: int
    duration: float
    fault: str | None
    predict: NotRequired[str]
    reproduced: NotRequired[bool | None]  # Whether it passed the row check, if that was tried.
    evidence: NotRequired[Evidence]
    edit: NotRequired[Edit]  # In a codebase, once it is scored.
    parents: NotRequired[list[int]]  # Its workspace started from the first. Format 1 lacks this.
    excluded: NotRequired[str]  # Why it may not be delivered.
    earlier_split: NotRequired[bool]  # Its predictions are for rows that are no longer sealed.


class Entry(TypedDict):
    """One entry of a conversation. Each model sees the entries from its own side."""

    speaker: Role | Literal["person", "harness"]
    text: str
    gist: NotRequired[str]  # What to keep of it when it is condensed.
    pinned: NotRequired[bool]  # Kept as whole as possible when it is condensed.
    code: NotRequired[str]  # The snapshot of the code that it shows to Socrates.
    # A model's reply:
    model: NotRequired[str]
    message: NotRequired[dict[str, Any]]  # The fields of the provider's own message.
    # The result of one of the speaker's calls:
    call: NotRequired[str]
    tool: NotRequired[str]


class Plan(TypedDict):
    hypothesis: str
    methodology: str
    expected_outcome: str


# due: Socrates must speak. drafted: its questions await their check. questioned: the Scientist
# must answer. deadlocked: the person must decide. open: the gate is open.
Stage = Literal["due", "drafted", "questioned", "deadlocked", "open"]


class Review(TypedDict):
    """A plan on its way through the gate."""

    plan: Plan
    stage: Stage
    rounds: int
    questions: list[str]  # The last round's.
    draft: str
    rewritten: bool
    tool_outputs: list[str]  # Of the Scientist's calls since the last round, cut short.
    approved: bool
    attempts: int
    sections: list[str]  # All that was said, as the sections of the experiment's review.md.
    code: NotRequired[str]  # The snapshot of the code as Socrates last saw it.
    closing: NotRequired[bool]  # It is the closing review, of a report and not of a plan.


class Closing(TypedDict):
    """The Scientist's last turn and its review, while they go on."""

    reason: str  # Why the experiments are over.
    # As they were when it began, so that a resume can tell if the paused review still holds:
    paused: Review | None
    session: int
    notes: int


class Attempt(TypedDict):
    """One try at an experiment, as the gate let it through."""

    id: int  # The experiment's.
    session: int
    parents: list[int]
    review: Review
    args: dict[str, str]  # Of the call of `run_experiment`.
    worker: NotRequired[int]  # In a tree search, from 1.
    advisor: NotRequired[str]  # Whose gate it passed. Under another, it has no retry.
    void: NotRequired[bool]  # A note from the person came after its approval, so it has no retry.


class Move(TypedDict):
    """What a session of a tree search is for. Its workspace starts from the first parent's."""

    kind: Literal["mend", "draft", "improve", "combine"]
    parents: list[int]


class Rejection(TypedDict):
    plan: Plan
    questions: list[str]


def add_entries(entries: list[Entry], new: list[Entry] | dict[str, list[Entry]]) -> list[Entry]:
    """Append a list of entries, or start again from `{"anew": entries}`."""
    return new["anew"] if isinstance(new, dict) else entries + new


def change(stored: dict[str, Any], changes: dict[str, Any] | Settings) -> dict[str, Any]:
    """Apply changes to the settings. A misspelt name, refused since it came, is now dropped."""
    known = {name: value for name, value in stored.items() if name in Settings.model_fields}
    return known | (changes.given() if isinstance(changes, Settings) else changes)


# A key is absent until a node has written it. The three groups below hold the keys that an update
# replaces, so that `Update` can share them.


class _Common(TypedDict, total=False):
    settings: Annotated[dict[str, Any], change]
    format: int  # Of the state. Before 3 it was not stored.
    announced: dict[str, Any]  # The settings as last checked and written to the run folder.
    stop: str | None  # Why the run must end.
    answer: str | None
    question: str | None  # What the person must answer.
    reply: str | None  # Their answer, until a node has acted on it.
    heard: int  # How many of the person's messages have been acted on.
    inbox: int  # The same for the inbox's entries.
    inbox_seen: int  # How many of those are in the transcript, acted on or not.
    notes: list[Entry]  # What came of those for the agents. Each new session begins with them.
    unread: list[Entry]  # Joins the conversation at the next request, when no call is pending.

    speaker: Role  # Who spoke last.
    pending: list[Call]  # The speaker's calls that have no result yet.
    called: bool  # Whether any model has ever made a call.
    strikes: int  # Unusable replies in a row.
    repeats: list[Any]  # A digest of the last call and its result, and its times in a row.
    script: str  # Written with @write_code and not yet executed.
    variables: bool  # Whether the agents believe that Python holds their variables.


class _Research(TypedDict, total=False):
    review: Review | None
    rejected: list[Rejection]
    experiments: list[Experiment]
    schedule: list[list[int]]  # For baseline-pi: each review's characters, round by round.
    session: int
    session_setup: str  # The model and protocol that the session began with.
    session_over: str | None  # Why, if the next step must start a new one.
    idle_turns: int
    sessions_without_score: int
    finish_refused: bool
    dropped: list[str]  # The columns that were dropped during the run.
    split_by: list[Any]  # The columns by which the rows were split again, and why.
    baseline_of: list[Any]  # Those two, as they were when the baseline last ran.
    baseline_seconds: float  # What its fits had taken by then. A fork counts on from here.
    closing: Closing | None
    reviewed: list[int] | None  # How far the run had come at its last whole closing review.
    # Only a tree search has these. Its `experiments` are in the order in which they ended.
    move: Move | None
    running: list[Attempt]  # Given to workers, and not yet recorded.
    to_mend: list[Attempt]  # Failed, each with what is left of its approval.
    collecting: bool  # Whether `collect` has just recorded a result, and must look for another.
    workers_idle: bool  # Whether this process has yet to start workers for `running`.


class _Dialogue(TypedDict, total=False):
    problem: str
    analyst: Role  # Whose turn it is.
    turns: int
    replies: int  # The analyst's replies so far in this turn.
    proposal: dict[str, str] | None


class State(_Common):
    """What both graphs keep. `messages` holds only the person's words and the closing replies."""

    result: dict[str, Any]
    messages: list[Any]  # LangChain's.
    conversation: Annotated[list[Entry], add_entries]
    # The accounts, which each step keeps for its node.
    transcript: int  # Its length in bytes at this checkpoint.
    memory_length: int  # The same for Socrates's memory.
    seconds: float  # Running time.
    clock: float  # When the last step ended.
    usage: Annotated[dict[str, Usage], or_]
    windows: Annotated[dict[str, int], or_]  # Characters that fit, by model, once known.
    warned: list[str]  # What the user has been told about the models.


class ResearchState(State, _Research):
    """`conversation` is the Scientist's, and lasts one session."""

    task: str


class DialogueState(State, _Dialogue):
    aside: Annotated[list[Entry], add_entries]  # Plato's checks on this turn.


AnyState = TypeVar("AnyState", bound=State)


class Update(_Common, _Research, _Dialogue, total=False):
    """What a node may change. Entries are appended, unless they come as `{"anew": entries}`."""

    result: dict[str, Any]
    messages: list[Any]
    conversation: list[Entry] | dict[str, list[Entry]]
    aside: list[Entry] | dict[str, list[Entry]]
    memory: list[Entry]  # For Socrates. It goes to the memory file, and not into the state.


def merged(state: AnyState, update: Update) -> AnyState:
    """The state after an update that appends no entries."""
    return cast(AnyState, {**state, **update})


def unheard(state: State) -> list[str]:
    """The person's messages that nothing has acted on yet."""
    said = [str(message.text) for message in state["messages"] if message.type == "human"]
    return said[state.get("heard", 0) :]
