from pipelines.papers.problems import Problem
from pipelines.papers.protocols import Score, scores
from tfgnn_agg.keras3.presets import Preset

MASK, GIN = Preset("mask"), Preset("gin")


def test_ten_folds_share_one_epoch():
    def fetch(run):
        return {"rows": 10, "correct": [9, 7, 1] if run.fold % 2 else [1, 6, 9]}

    assert scores(Problem("x", protocol="ten-fold"), [MASK], 0, fetch) == [Score(0.7, 0.7), Score(0.6, 0.6)] * 5


def test_nested_folds_each_choose_on_their_own_validation_rows():
    def fetch(run):
        return {"validation": 0.5, "test": 1.0} if run.preset == GIN else {"validation": run.fold / 9, "test": 0.0}

    found = scores(Problem("x", protocol="nested"), [MASK, GIN], 0, fetch)
    assert [score.reported for score in found] == [1.0] * 4 + [0.0] * 6


def test_unfinished_folds_give_no_figure():
    def fetch(run):
        return None if (run.preset, run.fold) == (GIN, 10) else {"validation": 0.5, "test": 0.5}

    assert scores(Problem("x", protocol="nested"), [MASK, GIN], 0, fetch) == []
