"""A reply of an agent that has tools: its words and its calls, however it wrote them."""

from dataclasses import dataclass

from socratic.agents.client import ModelClient
from socratic.agents.run import Run
from socratic.models.history import condense
from socratic.models.reply import CUT_SHORT, Reply
from socratic.models.text_calls import Parsed, describe, read_calls
from socratic.run.events import Message
from socratic.run.prompts import notice
from socratic.run.settings import Role
from socratic.run.state import Call, Entry, State, Update
from socratic.tools.sandbox.kernel import VARIABLES_GONE, has_kernel

MOST_STRIKES = 5
REPLIES_BEFORE_HINT = 3
TEXT_CALLS_HINT = (
    "The first replies made no tool call. If the model or its server has no tool calling, "
    "use --tool-calls text."
)


@dataclass
class AgentReply:
    text: str  # Empty if the reply had no words, or was cut short.
    words: str  # The text without the calls in it.
    calls: list[Call]
    entries: list[Entry]  # What joins the conversation.
    update: Update


def ask_agent(
    state: State,
    models: ModelClient,
    role: Role,
    system: str,
    entries: list[Entry],
    *,
    may_condense: bool = True,
) -> AgentReply:
    """Ask an agent for its next reply. One that is empty or cut short is answered with a notice."""
    run = models.run
    tools = run.options.toolbox.schemas(role, run.settings)
    if run.settings.tool_calls == "text":
        system, tools = f"{system}\n\n{describe(tools)}", []
    lost = variables_lost(state, run)
    new = [notice(VARIABLES_GONE)] if lost else []
    shorten, unread = condense if may_condense else None, state.get("unread", [])
    reply, entry = models.ask(role, system, entries + unread + new, tools, shorten=shorten)

    written, script, prose = _written_calls(state, run, role, reply)
    calls = reply.calls + written
    if not reply.calls:
        entry["text"] = reply.text
    if words := (prose if written else reply.text).strip():
        models.log.add(Message(role, words))
    due = role == "scientist" and models.budget.calls(role) == REPLIES_BEFORE_HINT
    if due and not calls and lacks_calls(state, run):
        models.log.warn(TEXT_CALLS_HINT)

    if reply.text or calls:
        new.append(entry)
    usable = bool(reply.text) and not reply.cut_short
    if not calls and not usable:
        fault = "cut short, so it does not count. Be briefer" if reply.cut_short else "empty. Go on"
        new.append(notice(f"Your reply was {fault}."))
    update: Update = {
        "speaker": role,
        "pending": calls,
        "script": script,
        "called": state["called"] or bool(calls),
        "variables": state["variables"] and not lost,
    }
    if unread and role != "proofreader":  # What Plato reads does not join the conversation.
        new, update["unread"] = unread + new, []
    return AgentReply(reply.text if usable else "", words, calls, new, update)


def lacks_calls(state: State, run: Run) -> bool:
    return not state["called"] and run.settings.tool_calls == "native"


def variables_lost(state: State, run: Run) -> bool:
    return state["variables"] and not has_kernel(run.sandbox)


def _written_calls(state: State, run: Run, role: Role, reply: Reply) -> Parsed:
    """The calls in the reply's text that count, and the script that then awaits `@execute`."""
    known, waiting = list(run.options.toolbox.tools(role)), state["script"]
    dialogue, plato = not run.is_research, role == "proofreader"
    calls, script, prose = read_calls(
        reply.text, known, commands=dialogue, script="" if plato else waiting
    )
    if plato:  # An objection may well mention the analysts' commands.
        calls = [call for call in calls if call["name"] in known and "fault" not in call]
    if reply.calls:  # Beside native calls, JSON in the text mostly describes them.
        native = [(call["name"], call["args"]) for call in reply.calls]
        calls = [c for c in calls if dialogue and (c["name"], c["args"]) not in native]
    if reply.cut_short:
        calls = [call | {"fault": CUT_SHORT} for call in calls]
    return Parsed(calls, waiting if plato or reply.cut_short else script, prose)
