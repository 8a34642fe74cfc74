"""All that Socrates has heard, stored once in the run folder. The state holds only its length."""

from typing import cast

from socratic.run import transcript
from socratic.run.folder import RunFolder
from socratic.run.state import Entry


class MemoryFile:
    def __init__(self, folder: RunFolder, length: int) -> None:
        self._path, self.length = folder.memory, length

    def read(self) -> list[Entry]:
        stored = transcript.read_events(self._path, self.length)
        return [cast(Entry, each) for each in stored if "speaker" in each]

    def append(self, entries: list[Entry]) -> None:
        with transcript.appending(self._path, self.length) as file:
            for entry in entries:
                transcript.append(file, dict(entry))
            self.length = file.tell()
