"""The dialogue's tools node: it answers one call."""

from itertools import takewhile

from socratic.agents.calls import Refusal, run_next_call
from socratic.nodes.context import Context
from socratic.run.events import Proposal
from socratic.run.state import DialogueState, Update


def tools(state: DialogueState, context: Context) -> Update:
    run, log = context.run, context.log
    if not state["pending"]:  # The person has just answered the last one.
        return {}

    def final_answer(args: dict[str, str]) -> tuple[str, Update]:
        results = takewhile(lambda entry: "tool" in entry, reversed(state["conversation"]))
        asks = any(call["name"] == "ask_human" for call in state["pending"])
        if any(entry.get("pinned") for entry in results) or (asks and not run.settings.unattended):
            raise Refusal(
                "Skipped: you wrote it before the person answered. Weigh their answer first."
            )
        log.add(Proposal(state["speaker"], state["problem"], **args))
        return "Your answer is proposed.", {"proposal": args}

    return run_next_call(state, run, log, context.budget, {"final_answer": final_answer})
