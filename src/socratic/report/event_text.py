"""The text that the terminal shows for each event."""

from collections.abc import Iterator

from socratic.report import wording
from socratic.report.findings import change, gain
from socratic.report.grouping import EVENT_OF_TOOL, repeats
from socratic.report.stream import BLANK, Styled
from socratic.report.text import (
    Marked,
    as_displayed,
    duration,
    interval,
    number,
    one_line,
    plural,
    reworded,
)
from socratic.run.settings import NO_MODEL
from socratic.run.transcript import Event

Lines = Iterator[Styled]

_COLOURS = {"scientist": "cyan", "socrates": "magenta", "proofreader": "bright_blue"}
_FOR_THE_PERSON = "bold yellow"
_ENDS_A_REVIEW = ("session", "deadlock", "launch", "experiment", "closing", "closed")


class EventFormatter:
    """Turns events into lines, in order, so that nothing is said twice."""

    def __init__(self, *, verbose: bool) -> None:
        self._verbose = verbose
        self._start: Event = {}
        self._names = wording.names({})
        self._speaker: str | None = None  # Whose messages and calls need no new heading.
        self._plan: Event = {}  # The plan or the closing report under review.
        # These two are not shown yet, since a later event may repeat them.
        self._held_message: Event = {}
        self._held_call: Event = {}

    def format(self, event: Event) -> list[Styled]:
        kind = event["kind"]
        if kind in ("usage", "turn", "end"):
            return []
        if kind in _ENDS_A_REVIEW or event.get("outcome") in wording.GATE_OPENERS:
            self._plan = {}
        if repeats(event, self._held_call):
            self._held_call = {}
        held, self._held_message = self._held_message, {}
        before = self._message(held) if held and not repeats(event, held) else []
        return [*before, *self._lines(event)]

    def _lines(self, event: Event) -> Lines:
        match event["kind"]:
            case "start":
                yield from self._start_lines(event)
            case "note" if event.get("warning"):
                yield warning(event["text"])
            case "note":
                yield Styled(event["text"], "dim")
            case "files":
                yield Styled(f"Kept: {one_line(', '.join(event['paths']))}", "dim")
            case "message" if self._plan or event["speaker"] == "proofreader":
                self._held_message = event
            case "message":
                yield from self._message(event)
            case "call" if event["name"] in EVENT_OF_TOOL:
                self._held_call = event
            case "call":
                yield from self._call(event, whole=self._verbose)
            case "output" if event["name"] not in EVENT_OF_TOOL:
                yield from self._output(event)
            case "output" if self._held_call:
                yield from self._call(self._held_call, whole=False)
                yield from self._output(event)

            # The person.
            case "question":
                yield from self._title("A question for you", _FOR_THE_PERSON)
                yield prose(event["text"])
            case "reply" | "told":
                title = "Reply" if event["kind"] == "reply" else "Your note"
                yield from self._title(title, _FOR_THE_PERSON)
                yield Styled(event["text"] or "none", indent=2)
            case "excluded" | "dropped" | "resplit":
                yield from self._title(wording.action(event), _FOR_THE_PERSON)
                yield Styled(event["why"], indent=2)

            # Research.
            case "baseline":
                varies = ", and it varies from run to run" if event["varies"] else ""
                yield Styled(f"● Baseline: {number(event['validation'])}{varies}", "bold")
                if columns := list(event.get("leans_on") or {})[:5]:
                    yield Styled(f"It leans on {', '.join(columns)}.", indent=2)
            case "session":
                why = f": {purpose}" if (purpose := wording.session_purpose(event)) else ""
                yield from self._title(f"Session {event['number']}{why}", rule=True)
            case "plan":
                yield from self._proposed_plan(event)
            case "answers":
                yield from self._heading("scientist", "answers")
                yield prose(event["text"])
            case "withheld":
                why = one_line(event["why"], 300)
                yield from self._title(f"Withheld from the Scientist: {why}", "yellow")
                yield Styled(event["text"] if self._verbose else one_line(event["text"]), "dim", 2)
            case "verdict":
                yield from self._verdict(event)
            case "deadlock":
                yield from self._title(wording.DEADLOCKS[event["outcome"]], "bold yellow")
            case "launch":
                again = f", attempt {event['attempts']}," if event["attempts"] > 1 else ""
                where = f"runs on worker {event['worker']}"
                yield from self._title(f"○ Experiment {event['id']}{again} {where}")
            case "experiment":
                yield from self._experiment(event)
            case "closing":
                yield from self._title("The closing review", rule=True)
            case "report":
                yield from self._heading("scientist", "answers" if self._plan else "reports")
                yield prose(event["text"])
                self._plan = event
            case "closed":
                yield from self._title(wording.CLOSING_REVIEWS[event["outcome"]])

            # A dialogue.
            case "problem":
                yield from self._title("Question")
                yield Styled(event["text"], indent=2)
            case "proposal":
                yield from self._heading(event["speaker"], "proposes an answer")
                yield prose(event["answer"], "bold")
                if self._verbose:
                    yield from _labelled(event, wording.ANSWER_PARTS)
            case "proofread" if not event["passed"]:
                yield from self._heading("proofreader", "·", (" objects", "yellow"))
                yield prose(event["text"], _COLOURS["proofreader"])
            case "proofread" if event["final"]:
                yield from self._heading("proofreader", "·", (" ✓ PASSED", "bold green"))
            case "proofread" if self._verbose:
                yield from self._heading("proofreader", "has no objection")

    def _start_lines(self, start: Event) -> Lines:
        if self._start:
            yield BLANK
        self._start, self._names, self._speaker = start, wording.names(start), None
        only_baseline = start["settings"].get("scientist_model") == NO_MODEL
        if start.get("resumed"):
            yield Styled("Resumed", "bold", shape="rule")
        elif start["graph"] == "research":
            what = "A baseline for" if only_baseline else "Research on"
            yield Styled(f"{what} {start['subject']}", "bold")
        yield Styled(wording.conditions(start), "dim")
        if not (start["replay"] or only_baseline):
            models = [f"{self._names[role]}: {m}" for role, m in start["models"].items() if m]
            yield Styled(" · ".join(models), "dim")

    def _message(self, message: Event) -> Lines:
        yield from self._heading_if_new(message["speaker"])
        yield prose(message["text"])

    def _call(self, call: Event, *, whole: bool) -> Lines:
        yield from self._heading_if_new(call["speaker"])
        name, colour = f"▸ {call['name']}", _COLOURS[call["speaker"]]
        given = wording.argument(call, whole=whole)
        if whole:
            yield Styled(name, colour, 2)
            yield Styled(given, indent=4)
        else:
            yield Styled(name, colour, 2, "cut", then=((f" {one_line(given)}", ""),))

    def _output(self, output: Event) -> Lines:
        text = as_displayed(output["text"])
        if not output["ran"]:
            yield Styled(f"not run: {one_line(text, 400)}", "yellow", 4)
        elif self._verbose:
            yield Styled(text or "no output", "dim", 4)
        elif output["name"] != "run_experiment":
            yield Styled(f"→ {_output_summary(text)}", "dim", 4, "cut")

    def _proposed_plan(self, plan: Event) -> Lines:
        before, self._plan = self._plan if "hypothesis" in self._plan else {}, plan
        yield from self._heading("scientist", "answers" if before else "proposes")
        if plan["answers"]:
            yield prose(plan["answers"])
        if not before:
            yield from _labelled(plan, wording.PLAN_PARTS)
        elif changed := wording.changed_parts(before, plan):
            for key, label in changed.items():
                yield from _revision(label, reworded(before[key], plan[key]))
        else:
            yield Styled("The plan is unchanged.", "dim", 2)

    def _verdict(self, verdict: Event) -> Lines:
        about = f"· round {verdict['round']} of {verdict['rounds']} ·"
        if verdict["outcome"] == "approved":
            yield from self._heading("socrates", about, (" ✓ APPROVED", "bold green"))
            return
        outcome = wording.VERDICTS[verdict["outcome"]]
        yield from self._heading("socrates", about, (f" {outcome}", "yellow"))
        asked = verdict["questions"] or [verdict["text"]]
        numbered = "\n".join(f"{n}. {text}" for n, text in enumerate(asked, 1))
        yield prose(numbered if len(asked) > 1 else asked[0], _COLOURS["socrates"])
        if verdict["neutral"]:
            yield Styled(wording.NEUTRAL, "dim", 2)

    def _experiment(self, event: Event) -> Lines:
        title = f"Experiment {event['id']}"
        facts = [duration(event["duration"]), wording.review(event)]
        if event["rounds"]:
            facts[-1] += f", {plural(event['rounds'], 'round')}"
        if event["attempts"] > 1:
            facts.append(f"attempt {event['attempts']}")
        if event["status"] == "failed":
            yield from self._title(f"✗ {title} failed", "bold red")
            yield Styled(one_line(event["fault"] or "", 400), "red", 2)
        elif edit := event.get("edit"):
            text = f"● {title}: {change(edit)}, {wording.edit_verdict(edit)}"
            yield from self._title(text, "bold green" if edit["wins"] else "bold")
            if edit["repeats"]:
                facts.insert(0, gain(edit))
        elif self._start.get("scoring") == "reported":
            yield from self._title(f"● {title}: {number(event['claimed'])} ({wording.REPORTED})")
        else:
            ends = event["validation_interval"]
            score = number(event["validation"]) + (f" ({interval(ends)})" if ends else "")
            yield from self._title(f"● {title}: validation {score}", "bold green")
            if event["claimed"] is not None:
                facts.append(f"claimed {number(event['claimed'])}")
            if event["within_noise"]:
                facts.append("within noise of the best")
            if event.get("reproduced"):
                facts.append("passed the row check")
            if leans_on := event.get("evidence", {}).get("leans_on"):
                facts.append(one_line("leans on " + ", ".join(list(leans_on)[:3]), 80))
        yield Styled(" · ".join(facts), "dim", 2)

    def _title(
        self, text: str, style: str = "bold", *then: tuple[str, str], rule: bool = False
    ) -> Lines:
        """Start a new block. The next message or tool call then names its speaker again."""
        self._speaker = None
        yield BLANK
        yield Styled(text, style, shape="rule" if rule else "wrapped", then=then)

    def _heading(self, speaker: str, act: str = "", *then: tuple[str, str]) -> Lines:
        text = f"{self._names[speaker]} {act}".strip()
        yield from self._title(text, f"bold {_COLOURS[speaker]}", *then)

    def _heading_if_new(self, speaker: str) -> Lines:
        if speaker != self._speaker:
            yield from self._heading(speaker)
            self._speaker = speaker


def warning(text: str) -> Styled:
    return Styled(f"Warning: {text}", "yellow")


def prose(text: str, style: str = "") -> Styled:
    return Styled(text, style, 2, "markdown")


def _labelled(texts: Event, labels: dict[str, str]) -> Lines:
    for key, label in labels.items():
        if texts[key]:
            yield Styled(label, "bold", 2)
            yield Styled(texts[key], "", 4, "markdown")


def _revision(label: str, pieces: Marked) -> Lines:
    """A changed part of a plan, with added words in green and removed words listed below."""
    styles = {"same": "", "added": "green"}
    kept = tuple((text, styles[mark]) for mark, text in pieces if mark in styles)
    yield Styled(f"{label}, changed", "bold", 2)
    yield Styled("", indent=4, then=kept)
    dropped = [text.strip() for mark, text in pieces if mark == "removed"]
    if dropped and any(mark == "same" for mark, _ in pieces):  # Else it was all rewritten.
        yield Styled(f"Dropped: {one_line(' … '.join(dropped), 200)}", "dim", 4)


def _output_summary(output: str) -> str:
    """An output's line count and its first line, or its last if it has a traceback."""
    lines = [line for line in output.split("\n") if line.strip()]
    if len(lines) < 2:
        return one_line(output) or "no output"
    chosen = lines[-1] if "Traceback (most recent call last)" in output else lines[0]
    return f"[{plural(len(lines), 'line')}] {one_line(chosen)}"
