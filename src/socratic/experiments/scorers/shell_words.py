"""Reading a shell command for the scripts that it runs, without running it."""

import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile, groupby, takewhile
from os.path import normpath
from pathlib import Path

from socratic.run.folder import user_path

_FILE = re.compile(r"[\w./~ -]*\.[A-Za-z]\w*")
_SHELL = re.compile(r"(?:.*/)?(?:ba|z)?sh")
_INTERPRETER = re.compile(
    rf"{_SHELL.pattern}|(?:.*/)?(?:python[\d.]*|pypy3?|node|Rscript|julia|ruby|perl|pytest)"
)
_WRAPPER = re.compile(r"env|exec|nice|nohup|taskset|time|timeout|\w+=.*|[-\d].*")
_JOIN = re.compile(r"[&|;()\n]+")


def words_of(command: str) -> list[str]:
    lexer = shlex.shlex(command.replace("\\\n", ""), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        return list(lexer)
    except ValueError:  # The shell will say what is wrong with it.
        return []


def scripts_run(command: str) -> list[Path]:
    """The script of each part of a command, as a path from the folder that it starts in.

    If no part is understood, it is a file among the first two words, as in `php score.php`.
    """
    if scripts := list(dict.fromkeys(_scripts(command, Path()))):
        return scripts
    named = next(filter(_FILE.fullmatch, words_of(command)[:2]), None)
    return [user_path(named)] if named else []


def _scripts(command: str, folder: Path) -> Iterator[Path]:
    for is_join, part in groupby(words_of(command), lambda word: bool(_JOIN.fullmatch(word))):
        match [] if is_join else list(dropwhile(_WRAPPER.fullmatch, part)):
            case ["cd", place, *_]:
                folder /= user_path(place)
            case [shell, "-c", inner, *_] if _SHELL.fullmatch(shell):
                yield from _scripts(inner, folder)
            case [*words] if words and (script := _run_by(words)):
                yield Path(normpath(folder / user_path(script)))


def _run_by(words: list[str]) -> str | None:
    program = words[0]
    is_file = _FILE.fullmatch(program) or ("/" in program and not program.startswith(("/", "$")))
    if is_file and not _INTERPRETER.fullmatch(program):
        return program
    if interpreted := list(dropwhile(lambda word: not _INTERPRETER.fullmatch(word), words)):
        arguments = takewhile(lambda word: word not in ("-c", "-m", "<", ">", ">>"), interpreted)
        return next(filter(_FILE.fullmatch, list(arguments)[1:]), None)
    if program.endswith("awk") and "-f" in words[:-1]:
        return words[words.index("-f") + 1]
    return next(filter(_FILE.fullmatch, words), None) if words[:2] == ["uv", "run"] else None
