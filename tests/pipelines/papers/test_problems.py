import numpy as np

from pipelines.papers import problems
from pipelines.papers.problems import FOLDS, Problem


def test_a_seed_redraws_generated_graphs_and_noise_but_not_a_real_split(monkeypatch, citations):
    seeds = []
    monkeypatch.setattr(problems, "_load", lambda name, split, seed: seeds.append(seed) or citations)
    for problem in Problem("photo"), Problem("top2-gap"), Problem("cora", "5/15/35", redrawn=True):
        problem.load(7)
    assert seeds == [0, 7, 7]
    first, again, other = (Problem("cora", extra_edges=1).load(seed).fingerprint for seed in (1, 1, 2))
    assert first == again != other


def test_folds_hold_each_graph_out_once(monkeypatch, molecules):
    monkeypatch.setattr(problems, "_load", lambda name, split, seed: molecules(split))
    ten_fold, nested = ([Problem("x", protocol=p).load(0, k).split for k in FOLDS] for p in ("ten-fold", "nested"))
    assert sorted(np.concatenate([split.test for split in nested])) == list(range(40))
    for plain, inner in zip(ten_fold, nested, strict=True):
        assert list(plain.validation) == list(inner.test) and not len(plain.test)
        assert sorted([*plain.train, *plain.validation]) == list(range(40))
