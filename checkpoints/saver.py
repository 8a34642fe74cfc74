"""LangGraph's SQLite saver, pruned to the latest checkpoint and a fork point for each experiment.

Every channel is a plain one, so each checkpoint is whole and needs none before it. The file keeps
LangGraph's own format, and a stock `SqliteSaver` opens it. Fork points are a thread of their own.
They hold only ids and lengths for the lists that grow with the run, which keeps them small.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

_FORK_POINTS = "/fork-points"
_EXCLUSION = ("excluded", "earlier_split")  # What a later ruling may add to an experiment.
_EXPERIMENT = "json_extract(CAST(metadata AS TEXT), '$.experiment')"


class PruningSaver(SqliteSaver):
    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        values = checkpoint["channel_values"]
        ended = values["experiments"] if "experiments" in new_versions else []
        experiment = ended[-1]["id"] if ended else 0
        if experiment and "notes" in new_versions and self._only_excludes(config, values):
            experiment = 0
        if experiment:  # First, so that no kill leaves an experiment without its fork point.
            point = checkpoint | {"channel_values": _fork_point(values)}
            marked: Any = {**metadata, "experiment": experiment}
            thread = config["configurable"]["thread_id"] + _FORK_POINTS
            super().put(_thread(thread), point, marked, new_versions)
        saved = super().put(config, checkpoint, metadata, new_versions)
        self._prune(checkpoint["id"], experiment)
        return saved

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        # Our steps have one node each, so its writes are in the checkpoint that follows at once.
        if not task_path or any(channel in WRITES_IDX_MAP for channel, _ in writes):
            super().put_writes(config, writes, task_id, task_path)

    def rewind(self, thread: str, experiment: int) -> dict[str, Any] | None:
        """Make the checkpoint after an experiment the latest, and return the state in it."""
        latest = self.get(_thread(thread))
        points = self.list(None, filter={"experiment": experiment})
        found = [each for each in points if latest and each.checkpoint["id"] <= latest["id"]]
        if not (latest and found):
            return None
        point, values = found[0].checkpoint, found[0].checkpoint["channel_values"]
        values |= _lists_of(values, latest["channel_values"])
        with self.cursor() as cursor:
            cursor.execute("DELETE FROM checkpoints WHERE checkpoint_id > ?", (point["id"],))
            cursor.execute("DELETE FROM writes")
        if found[0].config["configurable"]["thread_id"] != thread:
            metadata: Any = {**found[0].metadata, "experiment": None}
            super().put(_thread(thread), point, metadata, {})
        return values

    def _only_excludes(self, before: RunnableConfig, values: dict[str, Any]) -> bool:
        """Whether the experiments changed with no new attempt, which makes no fork point."""
        earlier = self.get(before)
        attempts = [
            sum(each["attempts"] for each in state.get("experiments", []))
            for state in (earlier["channel_values"] if earlier else {}, values)
        ]
        return attempts[0] == attempts[1]

    def _prune(self, latest: str, experiment: int) -> None:
        older, names = "checkpoint_id < :id", {"id": latest, "n": experiment}
        with self.cursor(transaction=False) as cursor:  # The next write commits it.
            cursor.execute(
                f"DELETE FROM checkpoints INDEXED BY by_experiment WHERE {older} "
                f"AND {_EXPERIMENT} IS NULL",
                names,
            )
            if experiment:  # A retry's fork point replaces that of the attempt before it.
                cursor.execute(
                    f"DELETE FROM checkpoints WHERE {older} AND {_EXPERIMENT} = :n", names
                )
            cursor.execute(f"DELETE FROM writes WHERE {older}", names)


def _fork_point(state: dict[str, Any]) -> dict[str, Any]:
    """Only an experiment that a worker may yet mend is kept whole, as its entry will change."""
    unsettled = [each["id"] for key in ("running", "to_mend") for each in state.get(key, [])]
    return state | {
        "experiments": [e if e["id"] in unsettled else e["id"] for e in state["experiments"]],
        "exclusions": [
            {key: each[key] for key in ("id", *_EXCLUSION) if key in each}
            for each in state["experiments"]
            if "excluded" in each
        ],
        "rejected": len(state["rejected"]),
        # A result that came in while the run was ending does not end its fork.
        "stop": None,
        "answer": None,
    }


def _lists_of(point: dict[str, Any], latest: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(point["rejected"], int):  # Format 1 stored the lists themselves.
        return {}
    by_id = {each["id"]: each for each in latest["experiments"]}
    # Format 2 has none. It had only the person's exclusions, which hold in any fork.
    if (exclusions := point.pop("exclusions", None)) is not None:
        by_id = {n: {k: e[k] for k in e if k not in _EXCLUSION} for n, e in by_id.items()}
        by_id |= {each["id"]: by_id[each["id"]] | each for each in exclusions}
    return {
        "experiments": [by_id[e] if isinstance(e, int) else e for e in point["experiments"]],
        "rejected": latest["rejected"][: point["rejected"]],
    }


def _thread(name: str) -> RunnableConfig:
    return {"configurable": {"thread_id": name, "checkpoint_ns": ""}}


@contextmanager
def open_saver(path: Path) -> Iterator[PruningSaver]:
    with closing(sqlite3.connect(path, check_same_thread=False)) as connection:
        # With no allowed modules, a run folder from a stranger cannot make us run its code.
        saver = PruningSaver(connection, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
        # Each step writes and frees the whole state: in few large pages, and without wiping them.
        connection.executescript("PRAGMA page_size = 16384; PRAGMA secure_delete = OFF")
        saver.setup()
        # In WAL mode this survives any kill, and a power cut loses only the latest steps.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute(
            f"CREATE INDEX IF NOT EXISTS by_experiment ON checkpoints({_EXPERIMENT})"
        )
        yield saver
        with suppress(sqlite3.Error):  # Only the last pruning is at stake.
            connection.commit()
