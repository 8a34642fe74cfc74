"""Small made-up repositories, and runs on them."""

import subprocess

from lab import bash, call, propose

RUN = call("run_experiment", command="true")


def git(folder, *arguments):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def commit(root, message="Begin"):
    git(root, "init")
    git(root, "add", ".")
    git(root, "commit", "-m", message)
    return root


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def improve(lab, task, /, *edits, **settings):
    """A run with one experiment for each edit. By default the score is the number in `n`."""
    lab.serve([reply for edit in edits for reply in (bash(edit), propose(), RUN)])
    defaults = {"edit": "n", "score_command": "echo $(<n)", "maximize": False, "repeats": 1}
    no_table = {"target": None, "metric": None, "experiments": len(edits) or 1}
    return lab.research(task, **no_table | defaults | settings)


def notes(lab):
    return "\n".join(event["text"] for event in lab.events("note"))


def fetch(result):
    subprocess.run(result["fetch"], shell=True, check=True, capture_output=True)
    return result["branch"]
