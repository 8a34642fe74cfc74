"""Read ARFF, the format of Weka and OpenML."""

import re
from collections.abc import Iterable
from itertools import islice

from socratic.run.errors import InputError
from socratic.tasks.reading.find_header import name_columns
from socratic.tasks.reading.table import Table, pack

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"{_QUOTED}|%.*|\{{.*?\}}|[^\s,%]+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def is_arff(head: list[str]) -> bool:
    first = next((line for line in map(str.strip, head) if line[:1] not in ("", "%")), "")
    return first.lower().startswith("@relation")


def read_arff(file: str, text: Iterable[str], limit: int | None) -> Table:
    lines = ((n, line) for n, line in enumerate(map(str.strip, text), 1) if line[:1] not in "%")
    names, packed = [], []
    for _, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            if attribute[2].lower().startswith("relational"):
                raise InputError(f"{file} is relational ARFF, which is not read. Save it as CSV.")
            names.append(_value(attribute[1]))
    if not names:
        raise InputError(f"{file} is ARFF without an @attribute line.")
    for number, line in islice(lines, limit):
        tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
        if any(token[0] == "{" for token in tokens):
            raise InputError(
                f"{file} is sparse or weighted ARFF, which is not read. Save it as CSV."
            )
        if len(tokens) != len(names):
            raise InputError(
                f"Line {number} of {file} has {len(tokens)} values for {len(names)} attributes."
            )
        packed.append(pack(list(map(_value, tokens))))
    return Table(file, name_columns(file, names), packed)


def _value(token: str) -> str:
    if token[0] in "'\"" and token[-1] == token[0]:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
    return "" if token == "?" else token
