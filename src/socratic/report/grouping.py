"""The transcript's events, grouped for the report: by plan and round, or by speaker."""

from dataclasses import dataclass, field

from socratic.report.wording import GATE_OPENERS, changed_parts
from socratic.run.transcript import Event

# Each of these tools writes this event. Its call is shown only if the event is missing.
EVENT_OF_TOOL = {
    "propose_experiment": "plan",
    "final_answer": "proposal",
    "ask_human": "question",
    "finish": "report",
}
# These events repeat the message just before them, where it is this speaker's.
_REPEATS_MESSAGE_OF = {"answers": "scientist", "proofread": "proofreader"}
_NOT_STEPS = ("start", "end", "usage", "baseline", "turn", "delivering", "overruled")
_SECTION_EVENTS = (
    *("session", "plan", "answers", "verdict", "deadlock", "launch", "experiment"),
    *("closing", "report", "closed"),
)
_SPEAKERS = {"problem": "person", "reply": "person", "told": "person", "proofread": "proofreader"}


@dataclass
class Round:
    """One verdict, and what the Scientist did about it."""

    verdict: Event
    before: list[Event]  # The steps between the plan and the verdict, such as withheld advice.
    response: list[Event] = field(default_factory=list)
    answers: str = ""


@dataclass
class PlanSection:
    """A plan, its review and its experiment. Any of the three can be missing.

    The closing review is a section too, with the Scientist's `report` in place of a plan.
    """

    session: Event
    preparation: list[Event]
    plans: list[Event] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    deadlock: str | None = None
    work: list[Event] = field(default_factory=list)  # After the review, failed attempts included.
    experiment: Event | None = None
    launch: Event | None = None  # In a tree search, while a worker has its latest attempt.
    is_closing: bool = False
    report: str = ""  # The first. A later one answers a round.
    closed: str | None = None  # The outcome of a closing review.

    @property
    def questions(self) -> list[str]:
        return [question for each in self.rounds for question in each.verdict["questions"] or []]

    @property
    def withheld(self) -> int:
        steps = [step for each in self.rounds for step in each.before] + self.work
        return sum(step["kind"] == "withheld" for step in steps)

    @property
    def changed(self) -> dict[str, str]:
        """The parts of the plan whose words changed under review, with their labels."""
        return changed_parts(self.plans[0], self.plans[-1]) if self.plans else {}

    @property
    def awaits_answers(self) -> bool:
        asked = self.rounds and self.rounds[-1].verdict["outcome"] not in GATE_OPENERS
        return bool(asked) and not (self.deadlock or self.experiment or self.closed)

    @property
    def has_unfinished_attempt(self) -> bool:
        """Whether its last call of `run_experiment` has no result, as after a stop or a kill."""
        calls = [s for s in (*self.preparation, *self.work) if s.get("name") == "run_experiment"]
        return bool(calls) and "logged" not in calls[-1] and not self.concluded

    @property
    def concluded(self) -> bool:
        scored = self.experiment is not None and self.experiment["status"] == "scored"
        return scored or self.deadlock == "rejected" or bool(self.closed)

    def takes(self, step: Event) -> bool:
        """Whether the step belongs here, and not to the next section."""
        if self.is_closing and step["kind"] in ("plan", "launch", "experiment"):
            return False
        if step["kind"] == "plan":
            return self.awaits_answers
        if step["kind"] in ("experiment", "launch") and self.experiment:
            return bool(self.experiment["id"] == step["id"])
        return not self.concluded

    def add_work(self, steps: list[Event]) -> None:
        (self.rounds[-1].response if self.awaits_answers else self.work).extend(steps)

    def add(self, step: Event, before: list[Event]) -> None:
        """Take one of `_SECTION_EVENTS`, and the other steps since the last of those."""
        if step["kind"] == "verdict":
            # With a person as Socrates, the question repeats the plan and the reply the verdict.
            others = [each for each in before if each["kind"] not in ("question", "reply")]
            self.rounds.append(Round(step, others))
            return
        self.add_work(before)
        if step["kind"] in ("plan", "answers", "report") and self.rounds:
            self.rounds[-1].answers = step["answers" if step["kind"] == "plan" else "text"]
        match step["kind"]:
            case "plan":
                self.plans.append(step)
            case "report":
                self.report = self.report or step["text"]
            case "closed":
                self.closed = step["outcome"]
            case "deadlock":
                self.deadlock = step["outcome"]
            case "launch":
                self.launch = step
            case "experiment":
                self.experiment, self.launch = step, None
                if step["status"] == "failed":
                    self.work.append(step)


def repeats(event: Event, earlier: Event) -> bool:
    """Whether an event says again what an earlier call or message said."""
    if earlier.get("kind") == "call":
        return earlier.get("output") is None and EVENT_OF_TOOL.get(earlier["name"]) == event["kind"]
    speaker = _REPEATS_MESSAGE_OF.get(event["kind"])
    return earlier.get("kind") == "message" and earlier["speaker"] == speaker


def steps_of(events: list[Event]) -> list[Event]:
    """The events with each output joined to its call, and repeated texts removed."""
    steps: list[Event] = []
    call: Event = {}
    for event in events:
        kind = event["kind"]
        if kind == "call":
            steps.append(call := event | {"output": None, "ran": True})
        elif kind == "output":
            call |= {"output": event["text"], "ran": event["ran"]}
        elif kind not in _NOT_STEPS and not event.get("warning"):
            if kind == "experiment" and call.get("output") is None:  # Else a worker ran it.
                call["logged"] = event["status"] == "scored"  # Its record has its output.
            if steps and repeats(event, steps[-1]):
                steps.pop()
            steps.append(event)
    return steps


def plan_sections(steps: list[Event]) -> list[PlanSection]:
    """A research run, plan by plan."""
    sections: list[PlanSection] = []
    session: Event = {"number": 1, "why": ""}
    current: PlanSection | None = None
    pending: list[Event] = []  # Steps whose section is known only when a later event arrives.
    launched: dict[int, PlanSection] = {}

    def close_session() -> None:
        if current and not current.concluded:
            current.add_work(pending)
        elif said := _without_notes(pending):
            sections.append(PlanSection(session, pending if "kind" in session else said))

    for step in steps:
        kind = step["kind"]
        if kind not in _SECTION_EVENTS:
            pending.append(step)
        elif kind == "experiment" and step["id"] in launched:  # It ends during another's session.
            launched[step["id"]].add(step, [])
        elif kind == "closing":
            close_session()
            current, pending = PlanSection(session, [], is_closing=True), []
            sections.append(current)
        elif kind == "session" and step["number"] == 1:  # Only the person has acted before it.
            session, pending = step, _without_notes(pending)
        elif kind == "session":
            close_session()
            session, current, pending = step, None, []
            if (move := step.get("move")) and move["kind"] == "mend":
                current = launched[move["parents"][0]]
        else:
            if not current or not current.takes(step):
                current, pending = PlanSection(session, pending), []
                sections.append(current)
            if kind == "launch":
                launched[step["id"]] = current
            current.add(step, pending)
            pending = []
    close_session()
    return sections


def _without_notes(steps: list[Event]) -> list[Event]:
    return [step for step in steps if step["kind"] not in ("note", "files")]


def by_speaker(steps: list[Event]) -> list[tuple[str, list[Event]]]:
    """A dialogue's steps, with consecutive steps of one speaker grouped together."""
    groups: list[tuple[str, list[Event]]] = []
    speaker = "person"
    for step in steps:
        if step["kind"] == "proofread" and step["passed"] and not step["final"]:
            continue  # Plato had nothing to say.
        speaker = _SPEAKERS.get(step["kind"]) or step.get("speaker", speaker)
        if not groups or speaker != groups[-1][0]:
            groups.append((speaker, []))
        groups[-1][1].append(step)
    return groups
