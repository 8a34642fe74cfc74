"""The tools that act on the protocol. What each one does is a node's work."""

from socratic.run.settings import Settings
from socratic.tools.tool import Tool, schema

_ASK = schema(
    "ask_human",
    "Ask the person who set the task. The run waits for them, so ask only what you cannot "
    "find out yourself.",
    question="One question that makes sense on its own.",
)
_PROPOSE = schema(
    "propose_experiment",
    "Put forward the plan for your next experiment, or a revised plan. Make it the last call "
    "of your message.",
    ("answers",),
    hypothesis="What you believe, and why, in a sentence or two.",
    methodology="What you will run, and how each choice in it is made.",
    expected_outcome="The result that you expect, and the one that would refute you.",
    answers="Your answers to the last questions, with what you measured.",
)
_RUN = schema(
    "run_experiment",
    "Run your experiment on the long time limit, and have it scored and recorded.",
    ("predict",),
    command="A shell command that does the work, such as `python train.py`.",
    predict="For labelled tasks: the command that is scored and delivered. It writes "
    "submission.csv from data/test.csv and what `command` saved under model/. Without one, "
    "`command` must do both, and trains again for every check and prediction.",
)
_FINISH = schema(
    "finish",
    "Give your closing report in your last turn. Before then, it ends the experiments early, "
    "when no further one is worth its cost: the first call only tells you what is left.",
    summary="What worked, what did not, and how sure you are.",
)
_RETRACT = schema(
    "retract",
    "Take back an experiment whose score would not hold in real use. It is never delivered.",
    experiment="Its number.",
    why="The reason. The advisor and the user read it.",
)
_DROP = schema(
    "drop_columns",
    "Remove columns from every table for the rest of the run, such as one that is not known when "
    "the prediction is needed. No experiment that reads one of them is delivered.",
    columns="Their names, with commas between.",
    why="The reason. The advisor and the user read it.",
)
_SPLIT = schema(
    "split_by",
    "Seal the rows again, if the present split makes scores look better than they will be in use. "
    "Once a run. No earlier score counts afterwards, and a new session begins.",
    columns="With commas between. Rows that agree in these stay in one part. For a date, the "
    "earliest rows train.",
    why="The reason. The advisor and the user read it.",
)
_ANSWER = schema(
    "final_answer",
    "Propose the final answer to the problem.",
    ("assumptions", "steps", "checks"),
    answer="The conclusion: a direct answer.",
    assumptions="What you had to assume.",
    steps="The reasoning, briefly.",
    checks="The checks that were really run, and what they showed.",
)


def _without_tables(settings: Settings) -> str | None:
    return "A codebase has no sealed table." if settings.edit else None


ASK_HUMAN = Tool(_ASK, unavailable=lambda settings: "Unattended." if settings.unattended else None)
PROPOSE_EXPERIMENT = Tool(_PROPOSE)
SCIENTIST = [
    ASK_HUMAN,
    PROPOSE_EXPERIMENT,
    Tool(_RUN),
    Tool(_RETRACT),
    Tool(_DROP, unavailable=_without_tables),
    Tool(_SPLIT, unavailable=_without_tables),
    Tool(_FINISH),
]
ANALYST = [ASK_HUMAN, Tool(_ANSWER)]
