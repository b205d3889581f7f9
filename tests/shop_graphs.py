"""Small heterogeneous graphs with every kind of feature, for the tests of models and graph updates."""

import numpy as np
import tensorflow as tf

from tfgnn_agg import encoding

# isort: split
import tensorflow_gnn as tfgnn

ENCODING = encoding.Encoding(
    node_sets={
        "user": (encoding.Numeric("age", (1.0, -1.0), (2.0, 4.0)), encoding.Categorical("plan", ("free", "paid", "é"))),
        "item": (encoding.Sparse("words", 6),),
        "shop": (encoding.Degree(2),),
    },
    edge_sets={"sold to": (encoding.Numeric("stars", (0.0,), (1.0,)),)},
)
ENDS = {"follows": ("user", "user"), "sold to": ("item", "user"), "offers": ("shop", "item"), "in": ("item", "shop")}


def shop_graph(seed=0, users=(4, 3), index=np.int32):
    """A merged batch, with one component for each entry of `users`."""
    rng = np.random.default_rng(seed)
    sizes = {"user": np.array(users, index), "item": np.array(users, index) + 1, "shop": np.ones(len(users), index)}
    num_users, num_items = sizes["user"].sum(), sizes["item"].sum()
    lengths = rng.integers(0, 4, num_items)
    features = {
        "user": {"age": normal(rng, num_users, 2), "plan": tf.constant(rng.choice(["free", "é", "new"], num_users))},
        "item": {
            "words_indices": tf.RaggedTensor.from_row_lengths(rng.integers(0, 6, lengths.sum(), np.int32), lengths),
            "words_values": tf.RaggedTensor.from_row_lengths(normal(rng, lengths.sum()), lengths),
        },
        "shop": {},
    }
    counts = 2 * sizes["user"]

    def end(name):
        first = np.repeat(np.cumsum(sizes[name]) - sizes[name], counts)
        return name, (first + rng.random(counts.sum()) * np.repeat(sizes[name], counts)).astype(index)

    return tfgnn.GraphTensor.from_pieces(
        node_sets={name: tfgnn.NodeSet.from_fields(sizes=sizes[name], features=features[name]) for name in sizes},
        edge_sets={
            name: tfgnn.EdgeSet.from_fields(
                sizes=counts,
                adjacency=tfgnn.Adjacency.from_indices(*map(end, ends)),
                features={"stars": normal(rng, counts.sum(), 1)} if name == "sold to" else {},
            )
            for name, ends in ENDS.items()
        },
    )


def with_states(graph, seed=0, **widths):
    """Replaces the nodes' features by hidden states of the given widths, 4 by default."""
    rng = np.random.default_rng(seed)
    return graph.replace_features(
        node_sets={
            name: {tfgnn.HIDDEN_STATE: normal(rng, int(nodes.total_size), widths.get(name, 4))}
            for name, nodes in sorted(graph.node_sets.items())
        }
    )


def dataset(*batches):
    """A dataset of these elements, with graphs and rows of any size."""

    def relax(value):
        if isinstance(value, tfgnn.GraphTensor):
            return value.spec.relax(num_components=True, num_nodes=True, num_edges=True)
        return tf.TensorSpec([None, *value.shape[1:]], value.dtype)

    signature = tf.nest.map_structure(relax, batches[0])
    return tf.data.Dataset.from_generator(lambda: iter(batches), output_signature=signature)


def states(graph, name="user"):
    return graph.node_sets[name][tfgnn.HIDDEN_STATE].numpy()


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)
