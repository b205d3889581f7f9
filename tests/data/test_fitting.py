import networkx as nx
import pytest

from tfgnn_agg import encoding
from tfgnn_agg.data import fit_encoding, load


def test_only_training_rows_count(tables):
    data = tables.load(
        "id,x,flag,same,town,label,split\n"
        "a,1,1,5,Rome,0.5,train\nb,5,0,5,Oslo,4.5,train\nc,,,5,,2.5,train\n"
        "d,900,1,6,Lima,70,val\ne,800,1,7,Lima,90,test\n",
        "source,target,weight\na,b,2\nd,e,500\n",
    )
    fitted = fit_encoding(data)
    assert fitted.node_sets == {
        "nodes": (encoding.Numeric("features", (3, 0.5, 5), (2, 1, 1)), encoding.Categorical("town", ("Oslo", "Rome")))
    }
    assert fitted.edge_sets == {"edges": (encoding.Numeric("features", (2,), (1,)),)}
    assert (fitted.target_mean, fitted.target_scale) == (2.5, pytest.approx((8 / 3) ** 0.5))


@pytest.mark.parametrize(("leaves", "cap"), [(3, 3), (100, 64)])
def test_graphs_without_features_get_a_capped_degree(leaves, cap):
    graphs = [nx.star_graph(size) for size in (2, leaves, 9, 9)]
    for number, (graph, part) in enumerate(zip(graphs, ["train", "train", "val", "test"], strict=True)):
        graph.graph["label"] = number % 2
        nx.set_node_attributes(graph, part, "split")
    assert fit_encoding(load(graphs)).node_sets == {"nodes": (encoding.Degree(cap),)}
