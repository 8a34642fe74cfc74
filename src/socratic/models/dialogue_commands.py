"""The text commands of the SocraticAI paper: how each is spelled, and what belongs to it."""

import ast
import re
import textwrap
import warnings

# Verbose and case-blind. Without its colon, a check or a final answer is only mentioned.
COMMAND = r"""
    (?<![^\W_])(?P<emphasis>[*_]{0,3})(?:here[ ]is[ ](?:our|my|the)[ ][*_]*(?=@final))?@(?:
        (?P<write>write\\?[_ ]?code)(?!_*[^\W_])
      | (?P<execute>execute)(?![_.]*[^\W_])
      | check[ _]with[ _](?:(?P<wolfram>wolfram[ |_]?alpha|wolfram)|(?P<tony>tony))
        (?=[*_ ]*(?:[:：]|$))
      | final[ _]?answer(?:[*_]*[ ]is\b|(?=[*_ ]*(?:[:：]|$)))
      | (?<![^\n]@)final[ _]?answer(?=[ ])  # At the start of a line it needs no colon.
    )(?P<closing>[*_]*(?:[ ]?[:：](?:[*_]+(?=\s|$))?)?)
"""
FENCE = r"""
    (?<![`~])(?P<fence>`{3,}+|~{3,}+)[ ]*+(?P<language>[\w+-]*+)[^\n`]*+\n
    (?P<fenced>(?s:.*?))(?:^[ \t]*(?P=fence)[`~]*(?!\w)|(?P=fence)[ \t]*$|\Z)
"""
FLAGS = re.VERBOSE | re.IGNORECASE | re.MULTILINE

_COMMAND = re.compile(COMMAND, FLAGS)
_FENCE_OR_COMMAND = re.compile(f"{FENCE}|{COMMAND}", FLAGS)
_INLINE_CODE = re.compile(r"\s*(`+)(?:python )?([^`\n]+)\1(?=\s*(?:$|@))", re.MULTILINE)
_SECTIONS = {
    "problem": r"problem(?: statement)?|question",
    "assumptions": r"assumptions?",
    "steps": r"(?:logical )?steps|reasoning|method",
    "checks": r"checks?|verifications?",
    "answer": r"conclusion|(?:final )?answer|final statement",
}
_LABEL = re.compile(
    r"^[ \t#*_•-]*(?:\d+[.)])?[ *_]*(?:"
    + "|".join(f"(?P<{name}>{labels})" for name, labels in _SECTIONS.items())
    + r")(?:[*_]*:(?:[*_]+(?=\s|$))?|[*_]*[ \t]*$)",
    re.IGNORECASE | re.MULTILINE,
)


def code_after(text: str, command: re.Match[str]) -> tuple[str, int]:
    """The code of a `@write_code`, and where it ends. Empty if it has none."""
    start = command.end()
    if inline := _INLINE_CODE.match(text, start):
        return inline[2].strip(), inline.end()
    line = text[text.rfind("\n", 0, command.start()) + 1 :]
    margin = len(line) - len(line.lstrip(" \t"))
    # Indented deeper than the command, up to a fence or to an `@execute` that decorates nothing.
    indented = re.compile(
        rf"[^\n@`]*\n((?:[ \t]*\n|[ \t]{{{margin + 1},}}+"
        r"(?!```|~~~|@execute\s*?(?:\Z|\n\S|\n[ \t]*\n))[^\n]+(?:\n|\Z))+)",
        re.IGNORECASE,
    ).match(text, start)
    following = _FENCE_OR_COMMAND.search(text, start)
    fenced = following if following and following["fence"] else None
    if indented and (code := _dedented(indented[1])) and (not fenced or _is_python(code)):
        return code, indented.end()
    if fenced:
        return _dedented(fenced["fenced"]), fenced.end()
    end = following.start() if following else len(text)
    code = _dedented(text[start:end])
    return (code, end) if re.search(r"[=(]|import", code) and _is_python(code) else ("", start)


def question_after(text: str, command: re.Match[str]) -> tuple[str, int]:
    """What a check asks, and where that ends: a line for WolframAlpha, a paragraph for Tony."""
    start = command.end()
    extent = r"\s*(?:.*?[^:\s](?=[ \t]*\n[ \t]*\n)|.*)" if command["tony"] else r"\s*[^\n]*"
    following = _COMMAND.search(text, start)
    body = text[start : following.start() if following else len(text)]
    found = re.match(r"\s*```\w*\n(.*?)```", body, re.DOTALL) or re.match(f"({extent})", body, re.S)
    assert found  # Both extents match empty text.
    question = unemphasised(found[1], command)
    wrapped = re.fullmatch(r'\[([^][]*)\]\.?|["“]([^"“”]*)["”]\.?|`+([^`]*)`+\.?', question)
    return "".join(wrapped.groups("")).strip() if wrapped else question, start + found.end()


def unemphasised(body: str, command: re.Match[str]) -> str:
    """A command's text without the end of an emphasis that began before the command."""
    body, mark = body.strip(), command["emphasis"]
    if mark and mark not in command["closing"]:
        return re.sub(rf"{re.escape(mark)}(?=[.]?(?:\s|$))", "", body, count=1).strip()
    return body


def answer_parts(body: str) -> dict[str, str]:
    """The arguments of `final_answer`. It takes no problem, since the run states its own."""
    parts = dict.fromkeys(_SECTIONS, "")
    name, start = "answer", 0
    for label in _LABEL.finditer(body):
        parts[name] += body[start : label.start()].strip() + "\n"
        name, start = str(label.lastgroup), label.end()
    parts[name] += body[start:].strip()
    found = {name: text.strip() for name, text in parts.items() if text.strip()}
    found.pop("problem", None)
    return found if "answer" in found else {"answer": body}


def _dedented(code: str) -> str:
    return textwrap.dedent(code).strip("\n").rstrip()


def _is_python(code: str) -> bool:
    with warnings.catch_warnings(action="ignore"):
        try:
            ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return False
    return True
