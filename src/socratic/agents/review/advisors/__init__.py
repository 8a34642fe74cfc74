"""Who reviews a plan. An advisor is a prompt in `nodes/prompts/advisors/`, or a module here."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec

from socratic.agents.review.advisors.advisor import Advisor
from socratic.agents.review.advisors.model import ModelAdvisor


@cache
def advisor_named(name: str) -> Advisor:
    module = f"{__name__}.{name.replace('-', '_')}"
    return import_module(module).ADVISOR if find_spec(module) else ModelAdvisor(name)
