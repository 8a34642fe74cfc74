"""The rules of a review, from a proposal to an open gate or a rejection.

The research graph and `SocratesMiddleware` both follow these. Each function returns an update:
the new `review`, entries for Socrates's `memory`, and entries for the Scientist's `conversation`.
"""

from collections.abc import Sequence

from socratic.agents.review import ReviewContext
from socratic.agents.review.advisors import Verdict, advisor_named
from socratic.agents.review.memory import PLAN
from socratic.run import events
from socratic.run.prompts import clip, notice, prompt
from socratic.run.state import Entry, Plan, ResearchState, Review, Update

ATTEMPTS = 3  # An experiment and its two retries.
NO_PLAN: Plan = {"hypothesis": "", "methodology": "", "expected_outcome": ""}
REPORT_REVIEWED = "its closing report was reviewed"  # Why the last turn is over.
_LONGEST_TOOL_OUTPUT = 500


def is_open(review: Review | None, advisor: str) -> bool:
    """Whether an experiment may run. Without an advisor there is no gate."""
    return bool(review and review["stage"] == "open") or not advisor_named(advisor).reviews


def unreviewed(plan: Plan) -> Review:
    """A plan behind an open gate, for the condition with no advisor."""
    return {
        "plan": plan,
        "stage": "open",
        "rounds": 0,
        "questions": [],
        "draft": "",
        "rewritten": False,
        "tool_outputs": [],
        "approved": False,
        "attempts": 0,
        "sections": [],
    }


def propose(review: Review | None, report: dict[str, str], context: ReviewContext) -> Update:
    """Take a plan. It revises the one under question; any other review, approved or not, ends."""
    context.record(events.Plan(**report))
    plan: Plan = {
        "hypothesis": report["hypothesis"],
        "methodology": report["methodology"],
        "expected_outcome": report["expected_outcome"],
    }
    revises = review is not None and review["stage"] == "questioned"
    review = {**review, "plan": plan} if review and revises else unreviewed(plan)
    text = prompt("plan", plan=plan, answers=report["answers"], revised=revises)
    entry: Entry = {"speaker": "scientist", "text": text, "gist": PLAN + plan["hypothesis"]}
    if not advisor_named(context.settings.advisor).reviews:
        return {"review": review, "memory": [entry]}
    return _submit(review, entry, context)


def report(review: Review | None, text: str, context: ReviewContext) -> Update:
    """Take the closing report. A second one answers the questions on the first."""
    context.record(events.Report(text))
    review = review or unreviewed(NO_PLAN) | {"closing": True}
    if not advisor_named(context.settings.advisor).reviews:
        return {"review": review, "session_over": REPORT_REVIEWED}
    return _submit(review, {"speaker": "scientist", "text": f"**Closing report.** {text}"}, context)


def answer(review: Review, text: str, context: ReviewContext) -> Update:
    """Take the Scientist's plain answer to the last questions."""
    context.record(events.Answers(text))
    return _submit(review, {"speaker": "scientist", "text": text}, context)


def note_output(review: Review | None, output: str) -> Update:
    """Note what a tool call gave, so that Socrates can tell a measurement from a claim."""
    if not review or review["stage"] != "questioned":
        return {}
    outputs = [*review["tool_outputs"], clip(output, _LONGEST_TOOL_OUTPUT)]
    return {"review": review | {"tool_outputs": outputs}}


def take_verdict(state: ResearchState, verdict: Verdict, context: ReviewContext) -> Update:
    """Open the gate, or keep it closed. Questions become a draft, for the proofreader."""
    review, update = state["review"], Update(memory=verdict.memory)
    assert review
    if verdict.outcome == "ask the person":
        return {"question": verdict.text}
    if verdict.outcome == "questions":
        rewritten = review["rewritten"] or not verdict.may_rewrite
        review = review | {"stage": "drafted", "draft": verdict.text, "rewritten": rewritten}
        return update | {"review": review}
    review = _end_round(review, verdict, [], context)
    said: Entry = {"speaker": "socrates", "text": verdict.text}
    if verdict.outcome == "encouraged":
        told = [said, _answer_please(review, verdict.rounds, context)]
        return update | {"review": review | {"stage": "questioned"}, "conversation": told}
    review |= {"stage": "open", "approved": verdict.outcome == "approved"}
    if review.get("closing"):
        return update | {"review": review, "conversation": [said], "session_over": REPORT_REVIEWED}
    return update | {"review": review, "conversation": [said, notice(prompt("gate_open"))]}


def question(state: ResearchState, questions: list[str], context: ReviewContext) -> Update:
    """End a round without approval. With no question left, a neutral one is asked."""
    assert state["review"]
    neutral, questions = not questions, questions or [prompt("neutral_question")]
    text = "\n".join(f"{number}. {each}" for number, each in enumerate(questions, 1))
    if neutral:
        text = f"{questions[0]} (This is a standard question: the advisor's own were withheld.)"
    review = _end_round(
        state["review"], Verdict("questions", text), questions, context, neutral=neutral
    )
    told: list[Entry] = [{"speaker": "socrates", "text": text}]
    settings = context.settings
    if review["rounds"] < settings.rounds:
        told.append(_answer_please(review, settings.rounds, context))
        return {"review": review | {"stage": "questioned"}, "conversation": told}
    if review.get("closing"):  # Open questions do not block a delivery. They go with it.
        review["stage"] = "questioned"
        return {"review": review, "conversation": told, "session_over": REPORT_REVIEWED}
    if settings.on_deadlock == "ask" and not settings.unattended:
        asking = prompt("deadlock", review=review, again=False)
        return {
            "review": review | {"stage": "deadlocked"},
            "conversation": told,
            "question": asking,
        }
    proceed = settings.on_deadlock == "proceed"
    return break_deadlock(state | {"review": review}, proceed, context, told)


def break_deadlock(
    state: ResearchState, proceed: bool, context: ReviewContext, told: Sequence[Entry] = ()
) -> Update:
    """Open the gate without an approval, or drop the plan. The Scientist first reads `told`."""
    review = state["review"]
    assert review
    context.record(events.Deadlock("proceeded" if proceed else "rejected"))
    fate = "goes ahead unapproved" if proceed else "is rejected"
    text = f"No approval came by round {review['rounds']}, and the plan {fate}."
    memory = [notice(text) | {"gist": f"it {fate}"}]
    if proceed:
        return {
            "review": review | {"stage": "open", "sections": [*review["sections"], text]},
            "memory": memory,
            "conversation": [*told, notice(text), notice(prompt("gate_open"))],
        }
    return {
        "review": None,
        "memory": memory,
        "conversation": [*told, notice(text)],
        "rejected": [
            *state["rejected"],
            {"plan": review["plan"], "questions": review["questions"]},
        ],
        "session_over": "the plan was rejected",
    }


def refusal(review: Review | None) -> str | None:
    """Why the gate is closed, if it is."""
    if review is None:
        return (
            "Refused: there is no unspent approval. Each experiment needs its own, "
            "so call propose_experiment with your plan first."
        )
    if review["stage"] != "open":
        return (
            "Refused: your plan is not approved yet. Answer the advisor's questions first, "
            "or call propose_experiment again with a changed plan."
        )
    return None


def spend(review: Review, succeeded: bool) -> Review | None:
    """What is left of an approval after an attempt."""
    attempts = review["attempts"] + 1
    return None if succeeded or attempts >= ATTEMPTS else {**review, "attempts": attempts}


def _submit(review: Review, entry: Entry, context: ReviewContext) -> Update:
    cue = prompt("round", review=review, settings=context.settings, any_plan=context.any_plan)
    sections = [*review["sections"], f"## Scientist\n\n{entry['text']}"]
    review = {**review, "stage": "due", "rewritten": False, "sections": sections}
    shown = [context.code()] if context.code and not review.get("closing") else []
    if shown and "code" in shown[0]:
        review["code"] = shown[0]["code"]
    return {"review": review, "memory": [entry, *shown, notice(cue)]}


def _end_round(
    review: Review,
    verdict: Verdict,
    questions: list[str],
    context: ReviewContext,
    *,
    neutral: bool = False,
) -> Review:
    number, rounds = review["rounds"] + 1, verdict.rounds or context.settings.rounds
    context.record(
        events.Verdict(number, rounds, verdict.outcome, questions, neutral, verdict.text)
    )
    sections = [*review["sections"], f"## Advisor, round {number}\n\n{verdict.text}"]
    return review | {
        "rounds": number,
        "questions": questions,
        "sections": sections,
        "tool_outputs": [],
    }


def _answer_please(review: Review, rounds: int, context: ReviewContext) -> Entry:
    return notice(prompt("answer_please", review=review, rounds=rounds, settings=context.settings))
