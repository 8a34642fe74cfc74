"""The user's keys: where they come from, and keeping them out of everything stored."""

import io
import os
import re
from functools import lru_cache
from pathlib import Path

from dotenv import dotenv_values

from socratic.run.decoding import decode

_SECRET_NAME = re.compile(r"KEY|TOKEN(?!S|IZER)|SECRET|PASSWORD|APPID", re.IGNORECASE)
_ALSO_SECRET_NAME = re.compile(
    r"CREDENTIAL|COOKIE|WEBHOOK|PASS(WD|PHRASE)|(^|_)(PASS|PWD?|PAT|AUTH|DSN|SALT)(_|$)",
    re.IGNORECASE,
)
# A login in a URL or a connection string, a private key, or a long run of letters and digits.
_SECRET_VALUE = re.compile(
    r"://[^/\s]*@|(?i:password|pwd|token|key|sig)=|PRIVATE KEY"
    r"|(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{24}"
)
_OURS = re.compile(r"API_KEY$|APPID$")
_ORDINARY = re.compile(r"[A-Za-z]{,15}|\d{,15}|/.*")  # To hide "postgres" would garble answers.
_SHORTEST_KEY = 8  # Local servers take stand-ins such as "EMPTY", which are ordinary words.
_decode = lru_cache(maxsize=1)(decode)  # `.env` is read for each text that is redacted.


def environment() -> dict[str, str]:
    """The process's variables over those of `.env` in the current folder.

    An empty one counts as unset: Gemini CLI and Docker Compose pass an unset variable that way.
    """
    file = Path(".env")
    text = _decode(file.read_bytes()) if file.is_file() else ""
    stored = dotenv_values(stream=io.StringIO(text, None))
    both = [*stored.items(), *os.environ.items()]
    return {name: value for name, value in both if value and not value.isspace()}


def known_keys() -> list[str]:
    """Every value in the environment that looks like a credential, longest first."""
    values = {
        value
        for name, value in environment().items()
        if _SECRET_NAME.search(name)
        and len(value) >= _SHORTEST_KEY
        and (_OURS.search(name) or not _ORDINARY.fullmatch(value))
    }
    return sorted(values, key=len, reverse=True)


def is_secret_variable(name: str, value: str) -> bool:
    """Whether to keep a variable from agents. A count, such as `NUM_KEYS=1000`, is no secret."""
    is_count = value.isdigit() and len(value) < _SHORTEST_KEY and "PASS" not in name.upper()
    by_name = (_SECRET_NAME.search(name) or _ALSO_SECRET_NAME.search(name)) and not is_count
    return bool(by_name or _SECRET_VALUE.search(value) or redact(value) != value)


def redact(text: str, keys: list[str] | None = None) -> str:
    """The text without any key. A caller on a hot path passes `known_keys()` that it kept."""
    for key in known_keys() if keys is None else keys:
        text = text.replace(key, "[key]")
    return text
