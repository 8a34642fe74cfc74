"""What predicts for the user: one experiment or a few, with their weights."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from socratic.experiments.delivery.stored_rows import TrainedOn
from socratic.experiments.stored_code import Recipe
from socratic.run.folder import RunFolder, write_whole


@dataclass(frozen=True)
class Member:
    recipe: Recipe
    weight: float
    saved: bool  # It has a saved model, and a `predict` command that passed its check.


@dataclass(frozen=True)
class Predictor:
    members: list[Member]  # The best first.
    trained_on: TrainedOn

    @classmethod
    def alone(cls, experiment: Mapping[str, Any], trained_on: TrainedOn) -> Self:
        """One experiment, which trains each time."""
        return cls([Member(recipe_of(experiment), 1, saved=False)], trained_on)

    @classmethod
    def load(cls, folder: RunFolder) -> Self | None:
        if not (path := folder.predictor).exists():
            return None
        stored = json.loads(path.read_bytes())
        return cls([Member(**each) for each in stored["members"]], stored["trained_on"])

    def save(self, folder: RunFolder) -> None:
        write_whole(folder.predictor, json.dumps(asdict(self)))

    @property
    def weights(self) -> dict[int, float]:
        return {member.recipe["id"]: member.weight for member in self.members}


def refit_of(folder: RunFolder, number: int) -> Path:
    """Holds a refit's submission, model and log."""
    return folder.refits / f"{number:03d}"


def recipe_of(experiment: Mapping[str, Any]) -> Recipe:
    return {
        "id": experiment["id"],
        "command": experiment["command"],
        "predict": experiment.get("predict", ""),
        "duration": experiment["duration"],
    }
