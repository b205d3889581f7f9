import collections
import json
import pickle

import numpy as np
import pytest
import scipy.sparse

from tfgnn_agg import InputError
from tfgnn_agg.data import load


def sizes(data):
    return [len(rows) for rows in data.split.parts.values()]


@pytest.mark.parametrize(
    ("name", "split", "nodes", "edges", "classes", "parts"),
    [
        ("cora", None, 2708, 2 * 5278, 7, [140, 500, 1000]),
        ("cora", "full", 2708, 2 * 5278, 7, [1208, 500, 1000]),
        ("citeseer", "goat", 3327, 2 * 4552, 6, [120, 500, 1000]),
        ("citeseer", "full", 3327, 2 * 4552, 6, [1812, 500, 1000]),
        ("cora-linqs", None, 2708, 2 * 5278, 7, [140, 300, 1000]),
        ("photo", "goat", 7650, 2 * 119_081 + 1, 8, [5355, 765, 1530]),
        ("computers", None, 13_752, 2 * 245_861, 10, [8251, 2751, 2750]),
        ("cs", None, 18_333, 2 * 81_894, 15, [11_000, 3666, 3667]),
        ("physics", None, 34_493, 2 * 247_962, 5, [20_696, 6898, 6899]),
        ("minesweeper", "stored-10", 10_000, 2 * 39_402, 2, [5000, 2500, 2500]),
        ("tolokers", None, 11_758, 2 * 519_000, 2, [5879, 2939, 2940]),
        ("MUTAG", None, 3371, 2 * 3721, 2, [113, 37, 38]),
        ("proteins", None, 43_471, 2 * 81_044, 2, [668, 222, 223]),
        ("ptc_mr", None, 4915, 2 * 5054, 2, [206, 69, 69]),
        ("ptc", "fold-1", 8792, 2 * 8931, 2, [279, 31, 34]),
    ],
)
def test_published_counts(public_data, name, split, nodes, edges, classes, parts):
    data = load(name, split=split)
    assert (data.num_nodes, data.num_edges, len(data.task.class_names), sizes(data)) == (nodes, edges, classes, parts)


def test_cora_is_the_same_in_both_layouts(public_data):
    """Planetoid stores its test rows out of order. Each node must still have its own words and class."""

    def nodes(data):
        class_sizes = np.bincount(data.labels)[data.labels]
        words = np.diff(data.node_sets["nodes"].features["words"].indptr)
        return sorted(zip(class_sizes, words, np.bincount(data.edge_sets["edges"].target), strict=True))

    assert nodes(load("cora")) == nodes(load("cora-linqs"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A stand-in for TFGNN_AGG_DATA, for small files in the layouts of the sets that it often lacks."""
    monkeypatch.setenv("TFGNN_AGG_DATA", str(tmp_path))
    for name in ("planetoid", "reddit", "disease_nc", "lastfm_asia"):
        (tmp_path / name).mkdir()
    return tmp_path


def write_pubmed(folder):
    """Writes 505 nodes with the module paths of Python 2's pickles. Node i has the feature i and the class i % 2."""
    x, y = scipy.sparse.csr_matrix(np.arange(505.0)[:, None]), np.eye(2, dtype=np.int32)[np.arange(505) % 2]
    test = [504, 502, 503]
    graph = collections.defaultdict(list, {i: [] for i in range(505)} | {0: [1, 1, 0], 1: [0]})
    parts = {"y": y[:2], "allx": x[:502], "ally": y[:502], "tx": x[test], "ty": y[test], "graph": graph}
    for part, value in parts.items():
        content = pickle.dumps(value, 3).replace(b"numpy._core", b"numpy.core").replace(b"sparse._csr", b"sparse.csr")
        (folder / f"planetoid/ind.pubmed.{part}").write_bytes(content.replace(b"cbuiltins", b"c__builtin__"))
    np.savetxt(folder / "planetoid/ind.pubmed.test.index", test, "%d")


def test_pubmed(folder):
    write_pubmed(folder)
    data = load("pubmed")
    assert data.node_sets["nodes"].features["features"][:, 0].tolist() == [*range(505)]
    assert (data.labels == np.arange(505) % 2).all()
    assert (data.num_edges, sizes(data)) == (2, [2, 500, 3])


def test_a_pickle_that_names_another_class_is_refused(folder):
    write_pubmed(folder)
    (folder / "planetoid/ind.pubmed.graph").write_bytes(pickle.dumps(collections.OrderedDict()))
    with pytest.raises(InputError, match=r"would load collections\.OrderedDict"):
        load("pubmed")


def test_reddit(folder):
    features = np.arange(12.0).reshape(6, 2)
    np.savez(folder / "reddit/reddit_data.npz", feature=features, label=[0, 1, 2] * 2, node_types=[3, 1, 1, 2, 1, 3])
    scipy.sparse.save_npz(folder / "reddit/reddit_graph.npz", scipy.sparse.coo_array(np.eye(6, k=1) + np.eye(6, k=-1)))
    data = load("reddit")
    assert [rows.tolist() for rows in data.split.parts.values()] == [[1, 2, 4], [3], [0, 5]]
    assert (data.num_edges, data.task.class_names) == (10, ("0", "1", "2"))
    assert (data.node_sets["nodes"].features["features"] == features).all()


def test_disease(folder):
    (folder / "disease_nc/disease_nc.edges.csv").write_text("0,1\n0,2\n")
    np.save(folder / "disease_nc/disease_nc.labels.npy", [0.0, 1.0] * 5)
    scipy.sparse.save_npz(folder / "disease_nc/disease_nc.feats.npz", scipy.sparse.csr_array(-np.eye(10)))
    data = load("disease", split="goat")
    assert (data.num_edges, data.task.class_names, sizes(data)) == (4, ("0", "1"), [3, 1, 6])
    assert (data.node_sets["nodes"].features["features"] == -np.eye(10)).all()


def test_lastfm_asia(folder):
    prefix = str(folder / "lastfm_asia/lastfm_asia_")
    np.savetxt(prefix + "target.csv", [(i, i % 3) for i in range(5)], "%d", ",", header="id,target", comments="")
    np.savetxt(prefix + "edges.csv", [(0, 4)], "%d", ",", header="node_1,node_2", comments="")
    (folder / "lastfm_asia/lastfm_asia_features.json").write_text(json.dumps({i: [i] for i in range(4, -1, -1)}))
    data = load("lastfm-asia", split="goat")
    assert (data.num_edges, data.labels.tolist(), sizes(data)) == (2, [0, 1, 2, 0, 1], [3, 1, 1])
    assert (data.node_sets["nodes"].features["words"].toarray() == np.eye(5)).all()
