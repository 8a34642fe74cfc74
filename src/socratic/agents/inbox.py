"""What the person sent to the run from outside: notes, exclusions, drops and a request to stop.

The inbox file is only appended to, and the state holds how many of its entries have been taken. So
a step that runs twice takes an entry twice, and only one of those tries is ever stored.
"""

from collections.abc import Mapping
from typing import Any

from socratic.agents.log import EventLog
from socratic.run.events import Excluded, Told
from socratic.run.folder import RunFolder
from socratic.run.transcript import Event, read_events

_AFTER_HOLDOUT = (
    "{} after the holdout scores had been shown, so the holdout is no longer a clean estimate."
)


class Inbox:
    def __init__(self, folder: RunFolder, log: EventLog, state: Mapping[str, Any]) -> None:
        self._folder, self._log = folder, log
        self.taken: int = state.get("inbox", 0)  # How many entries have been acted on.
        self.seen: int = state.get("inbox_seen", 0)  # How many are in the transcript.

    def must_stop(self) -> bool:
        """Asked often during a long step, so it also shows each entry as soon as it comes."""
        self.peek()
        return self._folder.stop_request.exists()

    def peek(self) -> list[Event]:
        """The entries not yet taken. Each is written to the transcript when it is first seen."""
        entries = read_events(self._folder.inbox)
        for number, entry in enumerate(entries[self.seen :], self.seen + 1):
            if entry["kind"] == "told":
                self._log.add(Told(entry["text"], number))
            elif entry["kind"] == "excluded":
                self._log.add(Excluded(entry["id"], entry["why"], number))
            if entry.get("holdout_shown"):
                what = "An experiment was excluded" if "id" in entry else "A column was dropped"
                self._log.warn(_AFTER_HOLDOUT.format(what))
            self.seen = number
        return entries[self.taken :]

    def peek_rulings(self) -> list[Event]:
        """Those of them that change what may be delivered."""
        return [entry for entry in self.peek() if entry["kind"] != "told"]
