"""Open a user's text file: as Unicode, else in the encoding that they name, else as Western."""

import codecs
import re
from io import TextIOWrapper
from pathlib import Path

import chardet

# UTF-16 without a byte-order mark is left out: chardet takes the wrong order for many a table.
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]
# With any other code page to choose from, chardet misreads Western tables: café as cafй.
_WESTERN = "cp1252"
ENCODING_HINT = (  # It follows other advice, and is left out where there is no such flag.
    ", or name its encoding with --encoding, such as cp1250 (Central European), cp1251 (Cyrillic), "
    "cp1254 (Turkish), gbk (Chinese), cp932 (Japanese), or utf-16-le for UTF-16 without a "
    "byte-order mark"
)


def open_text(path: Path, encoding: str | None = None) -> TextIOWrapper:
    guess = chardet.detect(
        _sample(path),
        include_encodings=[*_UNICODE, _WESTERN],
        empty_input_encoding=_WESTERN,
        compat_names=False,
    )["encoding"]
    named = encoding if _applies(encoding, path) else None
    return path.open(encoding=guess if guess in _UNICODE else named or guess or "utf-8", newline="")


def encoding_warnings(path: Path | None, encoding: str | None) -> list[str]:
    """Show a word of a file that is not Unicode, since only its owner can tell if it is right."""
    if path is None or _applies(encoding, path):
        return []
    with open_text(path) as file:
        if file.encoding != _WESTERN:
            return []
        file.reconfigure(errors="replace")
        while text := file.read(2**16) + file.readline():
            if not text.isascii():
                words = re.findall(r"[^\x00-@\[-`{-\x7f]+", text)
                word = max(words, key=lambda word: len(word) - len(word.encode("ascii", "ignore")))
                return [
                    f"{path.name} is not Unicode, and was read as Windows-1252. If {word[:40]!r} "
                    f"is not what it says, save it as UTF-8{ENCODING_HINT}."
                ]
    return []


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
