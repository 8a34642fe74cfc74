"""The control condition, baseline-pi. No model writes its words, so none can touch the plan."""

from itertools import cycle, islice

from socratic.agents.review.advisors.advisor import Advisor, Verdict
from socratic.agents.review.context import ReviewContext
from socratic.run.errors import InputError
from socratic.run.folder import RunFolder
from socratic.run.settings import Settings
from socratic.run.state import ResearchState
from socratic.run.transcript import read_events

_USUAL_REVIEW = [200, 10]  # Characters in each round, where there is no run to match.
_SENTENCES = (
    "Keep going.",
    "Thank you for the update.",
    "Your effort is appreciated.",
    "Carry on with the work.",
    "Keep improving as you go.",
    "It is good to hear from you.",
    "Stay with it.",
    "I look forward to your next report.",
    "Keep up the pace.",
)


class Control(Advisor):
    def advise(self, state: ResearchState, context: ReviewContext) -> Verdict:
        """Encourage for as many rounds as the matched review had. The last one opens the gate."""
        assert state["review"]
        schedule = state["schedule"] or [_USUAL_REVIEW[-context.settings.rounds :]]
        done = len(state["experiments"])
        lengths = schedule[done % len(schedule)]
        number = min(state["review"]["rounds"], len(lengths) - 1)
        text, last = _words(lengths[number], done + number), number == len(lengths) - 1
        return Verdict("opened" if last else "encouraged", text, rounds=len(lengths))


ADVISOR = Control()


def matched_schedule(settings: Settings) -> list[list[int]]:
    """For each experiment of the `--match` run, the length of every verdict that led to it."""
    if not settings.match:
        return []
    if settings.advisor != "baseline-pi":
        raise InputError("--match is for --advisor baseline-pi.")
    schedule: list[list[int]] = [[]]
    for event in read_events(RunFolder.open(settings.match).transcript):
        if event["kind"] == "verdict":
            schedule[-1].append(len(event["text"]))
        elif event["kind"] == "experiment" and schedule[-1]:
            schedule.append([])
    return [lengths for lengths in schedule if lengths]


def _words(length: int, offset: int) -> str:
    """Whole sentences, as near to that many characters as they come."""
    text = _SENTENCES[0]
    for sentence in islice(cycle(_SENTENCES[1:]), offset, None):
        if len(text) + len(sentence) / 2 >= length:
            break
        text = f"{sentence} {text}"
    return text
