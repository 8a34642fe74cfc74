"""The page acts only through the command line, in processes that outlive it and the server."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from typing import IO

from socratic.report.text import printable
from socratic.run.errors import InputError
from socratic.run.keys import redact

_LONGEST_TEXT = 100_000  # Bytes. Linux takes no argument over 128 KiB.


def run_command(
    arguments: list[str], until: Callable[[], bool], variables: Mapping[str, str] | None = None
) -> str | None:
    """What `socratic ARGUMENTS` printed, or None if it is still going once `until` holds."""
    for argument in arguments:
        if "\0" in argument or len(os.fsencode(argument)) > _LONGEST_TEXT:
            raise InputError(f"A text can have up to {_LONGEST_TEXT:,} bytes, and no zero byte.")
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "socratic", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            env={**os.environ, **(variables or {})},
            start_new_session=True,
        )
        threading.Thread(target=process.wait, daemon=True).start()
        while process.returncode is None:
            if until():
                return None
            time.sleep(0.05)
        # A run that ends as failed or waiting exits with a code too, but its page says why.
        if process.returncode and (complaint := _text(errors)):
            _, found, message = complaint.partition("socratic: ")
            raise InputError(message if found else complaint.splitlines()[-1])
        return _text(output)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return printable(redact(file.read().decode(errors="replace").strip()))
