import numpy as np
import pytest
from tasks.made_tasks import homes, run_rows

from socratic.tasks.scoring import score as scoring
from socratic.tasks.scoring.holdout_plot import holdout_plots


def test_the_points_give_the_holdout_score(tmp_path):
    run = run_rows(tmp_path, homes(), target="price", metric="mae")
    file = run.submit(lambda row: {"price": 1000 * int(row["id"])})
    (plot,) = holdout_plots(run.folder, file)
    truth, guess = np.transpose(plot["points"])
    assert set(guess % 1000) == {0} and plot["rows"] == len(truth)
    assert abs(truth - guess).mean() == pytest.approx(scoring.score(run.folder, file, "holdout")[0])


@pytest.mark.parametrize("classes", [2, 14])
def test_the_table_has_a_row_for_each_true_class(tmp_path, classes):
    rows = [row | {"kind": f"k{n % classes:02d}"} for n, row in enumerate(homes(280))]
    run = run_rows(tmp_path, rows, target="kind", metric="accuracy", split="random")
    (plot,) = holdout_plots(run.folder, run.submit(lambda row: {"kind": "k00"}))
    counts = np.array(plot["counts"])
    assert len(plot["classes"]) == min(classes, 11) and counts[:, 0].all()
    assert counts[:, 0].sum() == counts.sum() == plot["rows"]


def test_probabilities_count_as_their_likeliest_class(tmp_path):
    rows = [row | {"kind": "ab"[n % 2]} for n, row in enumerate(homes())]
    run = run_rows(tmp_path, rows, target="kind", metric="auc", split="random")
    (plot,) = holdout_plots(run.folder, run.submit(lambda row: {"kind": 0.8}))
    assert plot["classes"] == ["a", "b"] and [row[0] for row in plot["counts"]] == [0, 0]
