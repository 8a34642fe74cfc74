"""Open a user's text file: as Unicode, else in the encoding that they name, else as Western."""

import codecs
import re
import unicodedata
from collections.abc import Iterable
from io import TextIOWrapper
from itertools import filterfalse, islice, product
from pathlib import Path

from socratic.run.decoding import UNICODE, WESTERN, encoding_of
from socratic.run.errors import InputError
from socratic.tasks.reading.table import Table

ENCODING_HINT = (  # It follows other advice.
    ", or name its encoding with --encoding, such as cp1250 (Central European), cp1251 (Cyrillic), "
    "cp1254 (Turkish), gbk (Chinese), cp932 (Japanese), or utf-16-le for UTF-16 without a "
    "byte-order mark"
)
_CODE_PAGES = [*(f"cp125{number}" for number in range(8)), "gb18030", "cp932", "cp949", "big5"]
# Text in another code page, read as Windows-1252, shows spellings that Western text never has...
_NEVER_WESTERN = re.compile(
    r"""
      [^\W\d][³¹¿][^\W\d]       # A sign within a word: ma³y.
    | \wñ(?![aeiouáéíóú.])      # ñ without a vowel: Poznañ.
    | œ(?![uiscd])              # œ, but not as in French: œroda.
    | ø\w*[íì] | [íì]\w*ø       # Letters that no Western language mixes: pøíjem.
    """,
    re.VERBOSE | re.IGNORECASE,
)
# ...and spellings that it seldom has.
_SELDOM_WESTERN = re.compile(
    r"""
      [^\W\d][£¥ª¯³¹º¼-¿][^\W\d] | [£¥¯³¹¼¾][^\W\d] | [^\W\d]{3}[³¹]  # A sign in a word: £ódŸ.
    | (?<!\w)[^\0-\x7f]{2,}(?!\w)        # A word of accents: íáé.
    | [ìù][^\W\d] | [aeo]ò | è[aiouyí]   # A grave accent out of place: mìsto, Plzeò, èaj.
    | øá | õ(?!e) | [ýþð]                # Letters of small languages: Dvoøák, Gyõr, boþ.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WORD = re.compile(r"[^\x00-@\[-`{-\x7f]+")


def open_text(path: Path, encoding: str | None = None) -> TextIOWrapper:
    guess = encoding_of(_sample(path))
    named = encoding if _applies(encoding, path) else None
    return path.open(encoding=guess if guess in UNICODE else named or guess or "utf-8", newline="")


def encoding_warnings(path: Path | None, encoding: str | None) -> list[str]:
    """Show a word of a file that is not Unicode, since only its owner can tell if it is right."""
    if path is None or _applies(encoding, path):
        return []
    with open_text(path) as file:
        if file.encoding != WESTERN:
            return []
        file.reconfigure(errors="replace")
        while text := file.read(2**16) + file.readline():
            if not text.isascii():
                word = max(_WORD.findall(text), key=_count_accents)
                return [
                    f"{path.name} is not Unicode, and was read as Windows-1252. If {word[:40]!r} "
                    f"is not what it says, save it as UTF-8{ENCODING_HINT}."
                ]
    return []


def require_legible(table: Table, cells: Iterable[str]) -> None:
    """Refuse a table that was read as Windows-1252, if another code page fits these cells better.

    They are cells that must be right to the letter, such as labels and ids.
    """
    if not table.assumed_western:
        return
    accented = dict.fromkeys(islice(filterfalse(str.isascii, cells), 1000))
    if not accented:
        return
    import chardet

    rows = islice(filterfalse(bytes.isascii, table.packed), 1000)
    raw = b"\n".join(rows).replace(b"\0", b",").decode().encode(WESTERN, "replace")
    impossible = any(map(_NEVER_WESTERN.search, accented))
    garbled = impossible or any(map(_SELDOM_WESTERN.search, accented))
    found = chardet.detect_all(
        " ".join(accented).encode(WESTERN, "replace") if garbled else raw,
        ignore_threshold=True,
        include_encodings=_CODE_PAGES,
        compat_names=False,
    )
    confidence = {str(each["encoding"] or WESTERN): each["confidence"] for each in found}
    western = 0 if impossible else confidence.get(WESTERN, 0)
    # On a few words chardet is often wrong by a little: it takes año for Polish.
    needed = western if garbled else 0.005 + 1.3 * western
    likelier = [page for page in confidence if confidence[page] > needed]
    for page, cell in product(likelier, sorted(accented, key=_count_accents, reverse=True)):
        if (other := cell.encode(WESTERN, "replace").decode(page, "replace")) != cell:
            raise InputError(
                f"{table.file} is not Unicode, and its code page is in doubt: {cell[:40]!r} in "
                f"Windows-1252 is {other[:40]!r} in {page}. Save it as UTF-8, or say which is "
                f"right with --encoding {page} or --encoding {WESTERN}."
            )


def _count_accents(word: str) -> int:
    return len(word) - len(word.encode("ascii", "ignore"))


def compose_accents(table: Table, names: Iterable[str]) -> None:
    """Join each letter and its separate accent, as macOS writes them, in these columns."""
    texts = (row.decode() for row in table.packed if not row.isascii())
    if all(unicodedata.is_normalized("NFC", text) for text in texts):
        return
    for name in filter(None, map(table.find, names)):
        table.replace(name, [unicodedata.normalize("NFC", cell) for cell in table.column(name)])


def is_utf8(path: Path) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(_sample(path))  # It may end in mid-letter.
    except UnicodeError:
        return False
    return True


def _applies(encoding: str | None, path: Path) -> bool:
    """UTF-16 and UTF-32 end each line with zero bytes, so a file without any is in neither."""
    if not encoding:
        return False
    with path.open("rb") as file:
        return b"\0" not in "\n".encode(encoding) or b"\0" in file.read(2**16)


def _sample(path: Path) -> bytes:
    """The bytes from where the file stops being plain ASCII, which can be its last line."""
    with path.open("rb") as file:
        while block := file.read(2**16):
            if not block.isascii():
                return block.lstrip(bytes(range(128))) + file.read(2**16)
    return b""
