"""The recipes in docs/development.md work as they are written."""

import json
import os
import re
import shutil
from pathlib import Path

from lab import WRITE, call, propose, run, socratic

ROOT = Path(__file__).parents[1]


def test_an_advisor_a_tool_a_metric_and_a_setting_each_take_one_file_and_one_line(lab):
    advisor, tool, metric, setting = re.findall(
        r"```py\n(.*?)```", (ROOT / "docs" / "development.md").read_text(), re.S
    )
    copy = shutil.copytree(ROOT / "src" / "socratic", lab.root / "source" / "socratic")

    def add(file, after, text):
        before, found, rest = (copy / file).read_text().partition(after)
        assert found
        (copy / file).write_text(before + found + text + rest)

    add("agents/review/advisors.py", 'reviews your plans any more.")\n', advisor)
    add("agents/review/advisors.py", "Advisor] = {", '"hasty": Hasty(), ')
    add("run/settings.py", "Advisor = Literal[", '"hasty", ')
    (copy / "tools" / "words.py").write_text(tool)
    add("tools/toolbox.py", "_MODULES = (", '"words", ')
    add("tasks/scoring/metrics.py", "_BUILT_IN = [\n", f"{metric},")
    add("run/settings.py", "Metric = Literal[", '"mse", ')
    add("run/settings.py", "allow_inf_nan=False)\n", f"    {setting}")

    lab.serve([WRITE, call("count_words", text="one two three"), propose(), run()])
    flags = lab.flags(target="y", metric="mse", advisor="hasty", patience=5, experiments=1)
    variables = os.environ | {"PYTHONPATH": str(copy.parent)}
    done = socratic("research", lab.table, *flags, "--json", env=variables)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert (result["best"], result["metric"], lab.outputs("count_words")) == (1, "mse", ["3"])
    assert lab.events("verdict")[0]["text"] == "Go ahead."
    assert lab.folder.read_manifest()["settings"]["patience"] == 5
