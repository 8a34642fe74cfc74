"""`--search tree`: a session starts from its parents, and ends by launching its experiment.

The results come in between two sessions.
"""

from functools import partial

from socratic.agents.journal import Journal
from socratic.agents.review import gate
from socratic.agents.run import Run
from socratic.experiments import records, stored_code
from socratic.experiments.outputs import copy_outputs
from socratic.experiments.progress import (
    LAUNCHED,
    experiments_begun,
    mendable,
    reason_to_end,
)
from socratic.experiments.scorers import workspace_of
from socratic.experiments.scorers.scorer import Scorer
from socratic.experiments.search.attempt import Ending, record_result, rival_of
from socratic.experiments.search.policy import next_move
from socratic.experiments.search.workers import ending_of, stop_workers, workers_of
from socratic.experiments.snapshots import Snapshots
from socratic.run.deadline import Stopped
from socratic.run.events import Launch
from socratic.run.folder import RunFolder, remove
from socratic.run.prompts import notice, prompt
from socratic.run.result import STOPPED
from socratic.run.state import Attempt, ResearchState, Update
from socratic.tools.sandbox import process
from socratic.tools.sandbox.workspace import copy_home


def begin_session(state: ResearchState, scorer: Scorer, number: int) -> tuple[str, Update]:
    """Choose the session's parents, and give it the first one's workspace.

    Return what the session is for and what the others try, for the briefing, and the update.
    """
    run, settings, to_mend = scorer.run, scorer.run.settings, mendable(state)
    done, running = state["experiments"], state.get("running", [])
    move = next_move(
        done,
        running,
        [each["id"] for each in to_mend],
        drafts=settings.drafts,
        workers=settings.workers,
        best_of=run.best,
    )
    parents = [each for number in move["parents"] for each in done if each["id"] == number]
    first = next(iter(parents), None)
    process.release(run.folder.workspace)
    workspace_of(scorer.run).branch_from(first)

    review = to_mend[0]["review"] if to_mend else None  # Mending comes before all else.
    part = prompt(
        "branch",
        move=move,
        running=running,
        best=run.best(done),
        others=experiments_begun(state),
        results=[records.result_of(run, each, f"Experiment {each['id']}") for each in parents],
        retries=gate.ATTEMPTS - review["attempts"] if review else 0,
        settings=settings,
        task=run.task,
    )
    told = notice(prompt("branch_memory", session=number, move=move, running=running))
    told["code"] = stored_code.code_snapshot(first["id"] if first else 0)
    return part, {"move": move, "review": review, "to_mend": to_mend[1:], "memory": [told]}


def run_experiment(state: ResearchState, scorer: Scorer, attempt: Attempt) -> tuple[str, Update]:
    """Hand an attempt to a worker, which starts once this step is stored. The session ends."""
    run, number, review = scorer.run, attempt["id"], attempt["review"]
    running = state.get("running", [])
    free = set(range(1, run.settings.workers + 1)) - {each["worker"] for each in running}
    attempt["worker"] = worker = min(free, default=1)
    attempt["advisor"] = run.settings.advisor
    _pack(scorer, attempt)

    parents, command = attempt["parents"], attempt["args"]["command"]
    hypothesis = review["plan"]["hypothesis"]
    scorer.log.add(Launch(number, review["attempts"] + 1, worker, parents, hypothesis, command))
    text = f"Experiment {number} is running on worker {worker}."
    origin = " and ".join(map(str, parents)) or "no parent"
    return f"{text} This session is over.", {
        "running": [*running, attempt],
        "review": None,
        "session_over": LAUNCHED,
        "memory": [notice(text) | {"gist": f"run as experiment {number}, from {origin}"}],
    }


def collect(state: ResearchState, scorer: Scorer) -> Update:
    """Record the next experiment that ends. Wait for one only if no session can begin without."""
    workers, running = workers_of(scorer.run), state.get("running", [])
    must_wait = reason_to_end(state) not in (None, STOPPED)
    ended = workers.first_ended(running)
    if not ended and must_wait and workers.at_work:
        journal = Journal(scorer.run.folder.journal, ["wait", state["transcript"]])
        try:
            ended = journal.once(partial(workers.wait, running), scorer.budget)
        except Stopped:
            return {"stop": STOPPED}
    return take_result(state, scorer, ended) if ended else {}


def take_result(state: ResearchState, scorer: Scorer, attempt: Attempt) -> Update:
    """Record the ending that a worker left."""
    run, ending = scorer.run, Ending.load(ending_of(scorer.run.folder, attempt))
    for event in ending.events:
        scorer.log.add_from_worker(event)
    rival = rival_of(attempt, run, state["experiments"])
    if not ending.found.fault and (rival["id"] if rival else None) != ending.rival:
        scorer.compare(ending.found, attempt["id"], rival)
    _, update = record_result(state, run, scorer.log, attempt, ending)

    to_mend = state.get("to_mend", [])
    unspent = gate.spend(attempt["review"], not ending.found.fault)
    if unspent and not attempt.get("void"):
        to_mend = [*to_mend, attempt | {"review": unspent}]
    running = [each for each in state["running"] if each["id"] != attempt["id"]]
    return update | {"running": running, "to_mend": to_mend}


def start_again(state: ResearchState, run: Run, *, from_source: bool = False) -> None:
    """Discard what the workers have done, as the tables are about to change. They start again.

    With `from_source` they get no cache, model or home of the Scientist's.
    """
    stop_workers(run.folder)
    snapshots = Snapshots(run.folder)
    for attempt in state.get("running", []):
        number, theirs = attempt["id"], RunFolder(run.folder.root, attempt["id"])
        remove(ending_of(run.folder, attempt))
        remove(theirs.journal)
        if from_source:
            source = stored_code.without_model(snapshots.load(stored_code.code_snapshot(number)))
            launched = stored_code.launched_snapshot(number, attempt["review"]["attempts"] + 1)
            snapshots.save(launched, source)
            remove(theirs.scratch)


def _pack(scorer: Scorer, attempt: Attempt) -> None:
    """Begin an attempt's record, and keep all that a worker needs of the Scientist's folders."""
    folder = scorer.run.folder
    theirs = RunFolder(folder.root, attempt["id"])
    remove(theirs.own)  # It holds the ending of the attempt before.
    process.release(folder.workspace)  # Nothing may change a file while it is being stored.
    workspace_of(scorer.run).begin_attempt(attempt)
    copy_outputs(scorer.run, scorer.log, attempt["id"])
    name = stored_code.launched_snapshot(attempt["id"], attempt["review"]["attempts"] + 1)
    workspace_of(scorer.run).snapshots.take(name, folder.workspace)
    copy_home(scorer.run.sandbox, theirs.scratch)
