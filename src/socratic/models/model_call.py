"""One role's model, asked for its next reply. A prompt that does not fit is condensed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel

from socratic.models.history import Viewer, size, view
from socratic.models.reply import Reply
from socratic.models.request import ContextOverflow, request
from socratic.run.errors import RunError
from socratic.run.state import Entry

# Makes entries fit a window of so many characters, or of an unknown size.
Shorten = Callable[[list[Entry], int | None, Viewer], list[Entry]]
_SHRINK = 0.7
_SMALLEST_WINDOW = 300


@dataclass
class ModelCall:
    model: BaseChatModel
    viewer: Viewer
    shorten: Shorten | None  # Without it, an overflow is raised to the caller.
    window: int | None  # The characters of conversation that fit. Learned from overflows.
    timeout: float
    seconds_left: Callable[[], float]
    notify: Callable[[str], None]
    metadata: dict[str, Any]

    def fitting(self, entries: list[Entry]) -> list[Entry]:
        return self.shorten(entries, self.window, self.viewer) if self.shorten else entries

    def reply(self, system: str, entries: list[Entry], tools: list[dict[str, Any]]) -> Reply:
        while True:
            sent = self.fitting(entries)
            try:
                reply = request(
                    self.model,
                    view(system, sent, self.viewer),
                    tools,
                    timeout=self.timeout,
                    seconds_left=self.seconds_left(),
                    notify=self.notify,
                    metadata=self.metadata,
                )
            except ContextOverflow:
                if not self.shorten:
                    raise
                self._shrink(size(sent))
                continue
            if sent is not entries and not _keeps_pinned(entries, sent):
                reply.warnings.append(
                    f"The context of {self.viewer.model} is too small for the whole task or "
                    "question, so it saw only the start and the end."
                )
            if reply.cut_short:
                reply.warnings.append(
                    f"A reply of {self.viewer.model} was cut short, so no call or verdict in it "
                    "counted. If that recurs, raise the limit: --model-option max_tokens=N."
                )
            return reply

    def _shrink(self, failed: int) -> None:
        self.window = int(_SHRINK * min(failed, self.window or failed))
        if self.window < _SMALLEST_WINDOW:
            raise RunError(
                f"The context of {self.viewer.model} is too small even for its instructions. "
                "Resume with a larger context or another model."
            ) from None
        self.notify(f"The context of {self.viewer.model} is full. Condensing the older turns.")


def _keeps_pinned(entries: list[Entry], sent: list[Entry]) -> bool:
    text = "".join(entry["text"] for entry in sent)
    return all(entry["text"] in text for entry in entries if entry.get("pinned"))
