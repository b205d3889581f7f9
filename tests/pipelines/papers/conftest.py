import networkx as nx
import numpy as np
import pytest
import scipy.sparse

import tfgnn_agg
from pipelines.papers import runs
from pipelines.papers.store import Store


@pytest.fixture(scope="session")
def citations():
    """60 nodes in two classes, with 200 binary words."""
    rng = np.random.default_rng(0)
    adjacency = nx.to_scipy_sparse_array(nx.gnm_random_graph(60, 150, seed=0))
    words = scipy.sparse.csr_array(rng.random((60, 200)) < 0.05, dtype=np.float32)
    return tfgnn_agg.load(adjacency, features=words, label=np.arange(60) % 2)


@pytest.fixture(scope="session")
def molecules():
    """Loads a split of 40 paths and rings."""
    graphs = [(nx.path_graph, nx.cycle_graph)[i % 2](4 + i % 3) for i in range(40)]
    for i, graph in enumerate(graphs):
        graph.graph["shape"] = ("path", "ring")[i % 2]
    return lambda split: tfgnn_agg.load(graphs, label="shape", split=split)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "runs")


@pytest.fixture
def executed(monkeypatch):
    """Replaces training, and lists the runs. Wider models do better on validation rows and worse on test rows."""
    done = []

    def execute(run):
        done.append(run)
        result = {"validation": run.preset.units / 1000, "test": 1 - run.preset.units / 1000 - run.seed / 100}
        senders = [{"id": "7", "same_class": True, "mask": [0.2, 0.4]}]
        return result | {"rows": 10, "correct": [5, 7, 6], "senders": senders}

    monkeypatch.setattr(runs, "execute", execute)
    return done
