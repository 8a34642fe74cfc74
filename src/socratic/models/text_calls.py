"""Tool calls in a reply's text: how to ask for them, and how to find them."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from socratic.models import dialogue_commands
from socratic.models.reply import new_id, storable, tool_name
from socratic.run.state import Call

# Whatever starts first wins, so that nothing inside code or JSON is read a second time.
_PIECE = re.compile(
    rf"""{dialogue_commands.FENCE}
    | (?P<tag><(?P<tag_name>tool_call|tool_use|function_call)>|\[TOOL_CALLS\])\s*(?:```\w*\s*)?
    | ^[ ]*(?P<ticks>`+)(?:json[ ])?(?P<lone>[\[{{].*[]}}])(?P=ticks)[ ]*$
    | (?<!`)(?P<inline>`++)[^\n]+?(?<!`)(?P=inline)(?!`)
    | (?<=\n\n)(?P<indented>(?:[ ]{{4}}|\t)[ \t]*+(?![-*•`~<{{\[]|\d+[.)]).+
        (?:\n+(?:[ ]{{4}}|\t).*)*)
    | (?P<bare>(?:\[\s*)?\{{\s*(?:["']|\w+\s*:))
    | {dialogue_commands.COMMAND}""",
    dialogue_commands.FLAGS,
)
_JSON_LANGUAGES = ("", "json", "jsonc", "json5", "text", "xml", "tool", "tool_call", "tool_code")
_JSON_START = re.compile(r"(?:\s|,|</?tool_call>)*(?=[\[{])")
_LIST_ITEM = re.compile(r"[ \t]*(?:[-*•]|\d+[.)]) ")

FORMAT = '<tool_call>\n{"name": "TOOL", "arguments": {"ARGUMENT": "VALUE"}}\n</tool_call>'
_DECODER = json.JSONDecoder(strict=False)  # Models put real line breaks inside strings.
_WORD_AS_VALUE = re.compile(r"""(?::\s*["']|=)([\w.-]+)["'>]""")
_NEXT_CALL = re.compile(r'\{\s*"name"\s*:')
# An inner object, or a key about tools or arguments. {"language": "python"} has neither.
_SHAPE_OF_A_CALL = re.compile(r""":\s*["']?\{|\b(?:tool\w*|arguments)["']?\s*:""")


class Parsed(NamedTuple):
    calls: list[Call]
    script: str  # Written and not yet executed.
    prose: str  # The text without the calls.


def describe(tools: list[dict[str, Any]]) -> str:
    """The part of a system prompt that stands in for native tool calling."""
    if not tools:
        return ""
    listed = "\n\n".join(_describe_one(tool["function"]) for tool in tools)
    return (
        f"## Tools\n\n{listed}\n\n## How to call a tool\n\n"
        f"Write the call as JSON between these tags:\n\n{FORMAT}\n\n"
        'Inside a JSON string, write a line break as \\n and a quotation mark as \\". '
        "End your message after the call. Its result comes in the next message: "
        "never write a result yourself. Code outside a call does not run."
    )


def _describe_one(function: dict[str, Any]) -> str:
    schema = function.get("parameters", {})
    lines = [f"### {function['name']}", function.get("description", "")]
    for name, argument in schema.get("properties", {}).items():
        shape = {k: v for k, v in argument.items() if k not in ("description", "title", "default")}
        kind = shape["type"] if list(shape) == ["type"] else json.dumps(shape)
        need = "required" if name in schema.get("required", ()) else "optional"
        lines.append(f"- {name} ({kind}, {need}) {argument.get('description', '')}".rstrip())
    return "\n".join(filter(None, lines))


def read_calls(text: str, tools: Collection[str], *, commands: bool, script: str = "") -> Parsed:
    """The calls in a text, in order. `commands` adds the paper's, which keep a pending `script`."""
    reader = _Reader(text.replace("\r\n", "\n"), tools, commands, script)
    position = 0
    while piece := _PIECE.search(reader.text, position):
        position = reader.read(piece)
    return reader.finish()


@dataclass
class _Reader:
    text: str
    tools: Collection[str]
    commands: bool
    script: str
    calls: list[Call] = field(default_factory=list)
    cuts: list[tuple[int, int]] = field(default_factory=list)  # What the prose leaves out.
    written: list[tuple[int, int]] = field(default_factory=list)  # This text's pending code.
    final: re.Match[str] | None = None

    def read(self, piece: re.Match[str]) -> int:
        """Take in one piece, and say where to read on."""
        if piece["fence"]:
            return self.read_fence(piece)
        if piece["tag"]:
            return self.read_tagged(piece)
        if piece["lone"]:
            calls, _ = _read_json(piece["lone"], 0, len(piece["lone"]), self.tools, tagged=False)
            return self.take(calls, *piece.span())
        if piece["bare"]:
            limit = self.find("\n\n", piece.start())
            calls, end = _read_json(self.text, piece.start(), limit, self.tools, tagged=False)
            return self.take(calls, piece.start(), end)
        if piece["indented"]:  # Under a list item, an indented paragraph is not code.
            above = self.text[: piece.start()].rstrip().rpartition("\n")[2]
            return piece.start() + 1 if _LIST_ITEM.match(above) else piece.end()
        return self.read_command(piece) if self.commands and not piece["inline"] else piece.end()

    def read_fence(self, piece: re.Match[str]) -> int:
        body, language = piece["fenced"], piece["language"].lower()
        tagged = language == "tool_call" or body.lstrip().startswith("<tool_call>")
        calls: list[Call] = []
        position = 0
        while language in _JSON_LANGUAGES and (start := _JSON_START.match(body, position)):
            found, position = _read_json(body, start.end(), len(body), self.tools, tagged=tagged)
            if not found:
                break
            calls += found
        return self.take(calls, *piece.span())

    def read_tagged(self, piece: re.Match[str]) -> int:
        closing, start = f"</{piece['tag_name']}>", piece.end()
        limit = min(self.find(closing, start), self.find(piece["tag"], start))
        if not self.text.startswith(closing, limit) and not self.text.startswith(("{", "["), start):
            return start  # The tag is only mentioned.
        calls, end = _read_json(self.text, start, limit, self.tools, tagged=True)
        while end < limit and (more := _JSON_START.match(self.text, end, limit)):
            found, end = _read_json(self.text, more.end(), limit, self.tools, tagged=True)
            calls += found
        if tail := re.compile(rf"[\s`}}]*{closing}").match(self.text, end):
            end = tail.end()
        return self.take(calls, piece.start(), end)

    def read_command(self, command: re.Match[str]) -> int:
        if command["write"]:
            return self.write(command)
        if command["execute"]:
            fault = "No script is waiting. Write one after @write_code, in a code block."
            call = text_call("python", {"code": self.script}, "" if self.script else fault)
            self.cuts += self.written
            self.script, self.written = "", []
            return self.take([call], *command.span())
        if command["wolfram"] or command["tony"]:
            name, key = ("ask_human", "question") if command["tony"] else ("wolfram_alpha", "query")
            question, end = dialogue_commands.question_after(self.text, command)
            fault = "" if question else "The check asks nothing. Put the question after the colon."
            return self.take([text_call(name, {key: question}, fault)], command.start(), end)
        self.final = command
        return command.end()

    def write(self, command: re.Match[str]) -> int:
        code, end = dialogue_commands.code_after(self.text, command)
        if code:
            self.script = f"{self.script}\n{code}" if self.written else code
            self.written.append((command.start(), end))
        return end

    def finish(self) -> Parsed:
        if self.final:  # It comes last, so that the checks inside it run first.
            body = dialogue_commands.unemphasised(self.text[self.final.end() :], self.final)
            fault = "" if body else "The final answer is empty. Put it after @final answer:"
            call = text_call("final_answer", dialogue_commands.answer_parts(body), fault)
            self.take([call], self.final.start(), len(self.text))
        kept, position = [], 0
        for start, end in sorted(self.cuts):
            kept.append(self.text[position:start])
            position = max(position, end)
        kept.append(self.text[position:])
        prose = "\n\n".join(part.strip() for part in kept if part.strip())
        return Parsed(self.calls, self.script, prose)

    def take(self, calls: list[Call], start: int, end: int) -> int:
        if calls:
            self.calls += calls
            self.cuts.append((start, end))
        return end

    def find(self, mark: str, start: int) -> int:
        found = self.text.find(mark, start)
        return len(self.text) if found < 0 else found


def text_call(name: str, args: dict[str, Any], fault: str = "") -> Call:
    call = Call(id=new_id(), name=storable(name), args=storable(args), native=False)
    return {**call, "fault": fault} if fault else call


def _read_json(
    text: str, start: int, limit: int, tools: Collection[str], *, tagged: bool
) -> tuple[list[Call], int]:
    """The calls in the JSON at `start`, and where it ends.

    Only `FORMAT`'s keys are read. Other JSON that was meant as a call becomes a fault that shows
    the form. `tagged` says that the model marked it as a call. Broken JSON ends at `limit`.
    """
    try:
        value, end = _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError) as error:
        broken_at = max(start + 1, getattr(error, "pos", limit))
        if not tagged:  # Broken data must not hide a call that follows it on the same line.
            following = _NEXT_CALL.search(text, broken_at, limit)
            limit = following.start() if following else limit
        why = f"is not valid JSON ({getattr(error, 'msg', 'It cannot be read')})"
        faults = _fault_if_a_call(text[start:limit], why, tools, tagged)
        return faults, limit if faults else broken_at
    calls = [_as_call(item, tagged) for item in (value if isinstance(value, list) else [value])]
    if calls and all(calls):
        return list(filter(None, calls)), end
    return _fault_if_a_call(text[start:end], "is not in the form that is read", tools, tagged), end


def _as_call(value: Any, tagged: bool) -> Call | None:
    if not (isinstance(value, dict) and isinstance(value.get("name"), str)):
        return None
    args = value.get("arguments", {} if tagged and len(value) == 1 else None)
    if isinstance(args, str):  # As OpenAI's API writes them.
        with suppress(ValueError, RecursionError):
            args = _DECODER.decode(args)
    name = tool_name(value["name"])
    return text_call(name, args) if name and isinstance(args, dict) else None


def _fault_if_a_call(written: str, why: str, tools: Collection[str], tagged: bool) -> list[Call]:
    named = [name for name in map(tool_name, _WORD_AS_VALUE.findall(written)) if name in tools]
    if not (tagged or (named and _SHAPE_OF_A_CALL.search(written))):
        return []
    fault = f"This call {why}. Send it again, in this form:\n{FORMAT}"
    return [text_call(named[0] if named else "unnamed", {}, fault)]
