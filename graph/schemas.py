"""The graphs' inputs and outputs, and their states with the keys that need LangGraph's types.

They are apart from `run/state.py` so that a worker, which reads that file, imports no LangGraph.
"""

from typing import Annotated, Any

from langchain_core.messages import AnyMessage
from langgraph.channels import EphemeralValue
from langgraph.graph.message import add_messages
from pydantic import Field
from typing_extensions import TypedDict

from socratic.run.state import DialogueState, Entry, ResearchState, add_entries

Messages = Annotated[list[AnyMessage], add_messages]
# It lasts one step, so that a mistyped task does not outlive its error.
Task = Annotated[str, Field(description="The path of a table or folder, or demo."), EphemeralValue]


class ResearchInput(TypedDict, total=False):
    task: Task
    messages: Messages  # In a chat, the task is the message.


class DialogueInput(TypedDict):
    messages: Messages


class Output(TypedDict):
    result: dict[str, Any]
    messages: Messages


class ResearchChannels(ResearchState):
    task: Task
    messages: Messages
    # Format 1 wrote these, and `checkpoints/upgrade.py` reads them. LangGraph loads no other key.
    memory: Annotated[list[Entry], add_entries]
    seat: str | None
    barren_sessions: int


class DialogueChannels(DialogueState):
    messages: Messages
