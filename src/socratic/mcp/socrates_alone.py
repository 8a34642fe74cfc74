"""Socrates alone, for any plan. What it has heard is kept in one file for each project."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel

from socratic.agents.options import GraphOptions
from socratic.agents.review import gate
from socratic.agents.review.advisors import advisor_named
from socratic.agents.review.standalone import StandaloneReview
from socratic.checkpoints.upgrade import upgrade_standalone
from socratic.mcp.server import ANSWER, NO_QUESTION, WAIT, Service
from socratic.nodes.startup import check_models, model_roles
from socratic.run.errors import InputError
from socratic.run.folder import data_folder, user_path, write_whole
from socratic.run.keys import redact
from socratic.run.locks import lock
from socratic.run.prompts import prompt
from socratic.run.settings import MCP_CLIENT, TASK_KEYS, Role, Settings, flag
from socratic.run.state import Call
from socratic.run.transcript import map_text
from socratic.tools.tool import Tool, schema

_BRIEFING = Tool(schema("briefing", "How a review goes, and where the current one stands."))
_PROPOSE = Tool(
    schema(
        "propose_experiment",
        "Have Socrates review any plan before you act on it: a refactoring, a design, a fix, an "
        "argument. Returns questions or [APPROVED]. Socrates sees only what you write here, and "
        "remembers this project's earlier plans.",
        ("answers",),
        hypothesis="What you want to achieve or claim, and why you believe that it is right.",
        methodology="What you will do, or how the argument goes.",
        expected_outcome="How you will know that it worked, and what would show that it did not.",
        answers="With a revised plan: your answers to the last questions.",
    )
)
_BUDGETS = ("experiments", "hours", "max_tokens", "max_cost")
_NEEDS_A_RUN = [name for name in (*TASK_KEYS, *_BUDGETS) if name != "goal"]


class SocratesAlone(Service):
    def __init__(self, settings: Settings) -> None:
        self.tools = [_BRIEFING, _PROPOSE, ANSWER, WAIT]
        self._settings = Settings(**settings.given() | {"scientist_model": MCP_CLIENT})
        folder = user_path(settings.out) if settings.out else _project_folder()
        self.instructions = prompt("mcp/alone_instructions", forgets=folder is None)
        self._temporary = tempfile.TemporaryDirectory(prefix="socrates-")
        self._file = (folder or Path(self._temporary.name)).absolute() / "socrates.json"
        self._models: dict[Role, BaseChatModel] = {}
        self._state: dict[str, Any] = {}  # As last stored.
        self._unread: list[str] = []

    def wake(self) -> None:
        if not self._is_working() and not self._error:
            self._start(self._finish_round)

    def activity(self) -> str:
        return "Socrates is reviewing the plan"

    def send(self, call: Call) -> None:
        self._start(lambda: self._submit(call["name"], call["args"]))

    def read(self, name: str) -> str:
        review, last = self._state["review"], self._state.get("told")
        told, self._unread = self._unread, []
        again = [f"Socrates's last reply was this.\n\n{last}"] if last else []
        if name == _BRIEFING.name:
            plan = review and prompt("plan", plan=review["plan"], answers="", revised=False)
            told = [self.instructions, plan and f"The latest plan:\n\n{plan}", *again]
        parts = [*(told or again), prompt("mcp/alone_next", review=review)]
        return "\n\n".join(filter(None, parts))

    def close(self) -> None:
        self._temporary.cleanup()

    def _submit(self, name: str, args: dict[str, str]) -> None:
        with self._open() as socrates:
            review, context = socrates.state["review"], socrates.context
            if name == _PROPOSE.name:
                socrates.apply(gate.propose(review, _PROPOSE.read_arguments(args), context))
            elif review and review["stage"] == "questioned":
                socrates.apply(gate.answer(review, args["text"], context))
            else:
                self._unread.append(NO_QUESTION)
        self._finish_round()  # Stored first, the plan outlasts a kill or a model's error.

    def _finish_round(self) -> None:
        with self._open() as socrates:
            if socrates.state["review"] and socrates.state["review"]["stage"] == "due":
                told = socrates.hold_round({}).replace(prompt("gate_open"), "").strip()
                socrates.state["told"] = told
                self._unread.append(told)

    @contextmanager
    def _open(self) -> Iterator[StandaloneReview]:
        """The project's review, locked against another host's server, and then stored."""
        self._models = self._models or _connect(self._settings)
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with self._file.with_suffix(".lock").open("ab") as file:
            lock(file, wait=True)
            try:
                stored = json.loads(self._file.read_bytes()) if self._file.exists() else {}
            except ValueError:
                raise InputError(f"{self._file} is damaged. Move it away to start anew.") from None
            state = upgrade_standalone(stored) | {"task": self._settings.goal or ""}
            socrates = StandaloneReview(
                state, self._settings, self._models, lambda event: None, any_plan=True
            )
            yield socrates
            self._state = socrates.state
            if self._state != stored:
                write_whole(self._file, json.dumps(map_text(redact, self._state)))


def _project_folder() -> Path | None:
    """Where the memory of the current folder's project is kept, if that is a project's folder.

    Some hosts start a server in the home folder or the root for every project. One memory there
    would bring one project's plans into the review of another's.
    """
    if Path.home().resolve().is_relative_to(Path.cwd()):
        return None
    return data_folder() / "projects" / hashlib.sha256(bytes(Path.cwd())).hexdigest()[:16]


def _connect(settings: Settings) -> dict[Role, BaseChatModel]:
    if given := [name for name in _NEEDS_A_RUN if name in settings.given()]:
        raise InputError(f"{flag(given[0])} belongs to a run. Give a TASK, or drop the flag.")
    if not advisor_named(settings.advisor).is_model or settings.on_deadlock == "ask":
        raise InputError("With no TASK, the advisor is a model, and the person is never asked.")
    options = GraphOptions("research")
    check_models(options, settings)
    roles = [role for role in model_roles(settings) if role != "scientist"]
    return {role: options.model(role, settings) for role in roles}
