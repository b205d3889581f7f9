import shutil
import zipfile

import pytest

from tfgnn_agg import InputError
from tfgnn_agg.data import load

# Five graphs of two nodes. The first has a repeated edge, the last has none.
PARTS = {
    "A": "1, 2\n2, 1\n1, 2\n3, 4\n6, 5\n7, 8\n",
    "graph_indicator": "".join(f"{graph}\n" * 2 for graph in range(1, 6)),
    "graph_labels": "-1\n1\n1\n-1\n1\n",
}


@pytest.fixture
def write(tmp_path):
    def write(**changes):
        (tmp_path / "TOY").mkdir()
        for part, text in (PARTS | changes).items():
            if text is not None:
                (tmp_path / "TOY" / f"TOY_{part}.txt").write_text(text)
        return tmp_path / "TOY"

    return write


def test_a_set_without_node_labels_and_with_repeated_edges(write):
    data = load(write())
    assert (data.task.class_names, data.labels.tolist()) == (("-1", "1"), [0, 1, 1, 0, 1])
    assert data.edge_sets["edges"].sizes.tolist() == [2, 2, 2, 2, 0]
    assert not data.node_sets["nodes"].features


def test_attributes_edge_labels_and_a_regression(write):
    data = load(
        write(
            node_attributes="".join(f"{i}.5, -{i}\n" for i in range(10)),
            edge_labels="0\n0\n0\n1\n2\n3\n",
            graph_labels=None,
            graph_attributes="1\n2\n1\n2\n1\n",
        )
    )
    assert data.node_sets["nodes"].features["features"][3].tolist() == [3.5, -3]
    assert "".join(data.edge_sets["edges"].features["edge_label"]) == "00112233"
    assert (data.task.is_classification, data.labels.tolist()) == (False, [1, 2, 1, 2, 1])


def test_a_zip_equals_its_folder(write, tmp_path):
    folder = write()
    archive = shutil.make_archive(tmp_path / "toy", "zip", tmp_path, "TOY")
    with zipfile.ZipFile(archive, "a") as zipped:
        zipped.writestr("__MACOSX/TOY/._TOY_A.txt", "resource fork")
    assert load(archive).fingerprint == load(folder).fingerprint


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": "1, 2\n0, 1\n"}, "TOY_A.txt, line 2: nodes are numbered from 1 to 10"),
        ({"A": "2, 3\n"}, "of different graphs"),
        ({"A": "1, x\n"}, "TOY_A.txt cannot be read"),
        ({"node_labels": "1\n"}, "has 1 lines, but needs 10"),
        ({"graph_labels": "1\n2\n"}, "graph_indicator.txt, line 5"),
        ({"graph_indicator": None}, "graph_indicator.txt is missing"),
        ({"graph_labels": None}, "has no labels"),
    ],
)
def test_a_damaged_set_is_refused(write, changes, message):
    with pytest.raises(InputError, match=message):
        load(write(**changes))


def test_proteins_is_the_same_graph_in_both_layouts(public_data):
    tu, gin = load(public_data / "tu/zips/PROTEINS.zip"), load(public_data / "gin/PROTEINS")
    for data in (tu, gin):
        assert (data.num_graphs, data.num_nodes, data.num_edges) == (1113, 43_471, 2 * 81_044)
    assert (tu.labels == gin.labels).all()
    assert (tu.edge_sets["edges"].sizes == gin.edge_sets["edges"].sizes).all()


def test_a_folder_is_never_mistaken_for_the_public_set_of_its_name(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write().rename("PROTEINS")
    assert load("PROTEINS").num_graphs == 5
    (tmp_path / "PROTEINS").rename("proteins")
    with pytest.raises(InputError, match=r"Write \./proteins for the folder"):
        load("proteins")
