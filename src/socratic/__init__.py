"""Research agents that are questioned before they run and scored on rows they cannot see."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from socratic.api.middleware import SocratesMiddleware
    from socratic.api.predict import predict
    from socratic.api.refit import refit
    from socratic.api.score import score
    from socratic.graph.dialogue import build_dialogue_graph
    from socratic.graph.research import build_research_graph
    from socratic.run.errors import InputError, RunError
    from socratic.run.settings import Settings

__all__ = [
    "InputError",
    "RunError",
    "Settings",
    "SocratesMiddleware",
    "build_dialogue_graph",
    "build_research_graph",
    "predict",
    "refit",
    "score",
]

# Imported on first use, so that `socratic --help` does not wait for LangGraph.
_HOMES = {
    "InputError": "run.errors",
    "RunError": "run.errors",
    "Settings": "run.settings",
    "SocratesMiddleware": "api.middleware",
    "build_dialogue_graph": "graph.dialogue",
    "build_research_graph": "graph.research",
    "predict": "api.predict",
    "refit": "api.refit",
    "score": "api.score",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'socratic' has no attribute {name!r}")
        return getattr(import_module(f"socratic.{_HOMES[name]}"), name)
