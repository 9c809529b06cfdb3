import json
import sys

import numpy as np
from support import CALLS

from whoagain.lab.voice.evaluation import write_cluster_quality


def test_evaluate_measures_both_methods(run, tmp_path):
    voices = dict(zip(sorted(CALLS.iterdir()), "aabbca", strict=True))
    table = tmp_path / "calls.csv"
    table.write_text("path,speaker\n" + "".join(f"{path},{who}\n" for path, who in voices.items()))

    outcome = run("evaluate", table, "--voice-model", "builtin", "--json", "--analysis", tmp_path)

    paper, ours = map(json.loads, outcome.out.splitlines())
    assert (paper["recall"], ours["f1"], ours["equal_error_rate"]) == (0, 1, 0)
    assert "| default | 3 or 4     | 1        | 100%" in next(tmp_path.glob("*.md")).read_text()
    assert next(tmp_path.glob("*.png")).read_bytes().startswith(b"\x89PNG")


def test_a_plain_install_writes_the_table_without_its_plot(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    labels = np.zeros(3, int)

    page = write_cluster_quality(tmp_path, "calls", {"default": (labels, labels)})

    assert list(tmp_path.iterdir()) == [page]
    assert "pip install matplotlib" in caplog.text
