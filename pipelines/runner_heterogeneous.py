"""A TF-GNN runner script to copy: two node sets, an edge feature, and GOAT stacked on MtAlbis.

python -m pipelines.runner_heterogeneous --out=runs/runner
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras
from absl import app, flags

import tfgnn_agg

# isort: split
import tensorflow_gnn as tfgnn  # After tfgnn_agg, which selects the Keras 2 that TF-GNN needs.
from tensorflow_gnn import runner
from tensorflow_gnn.models import mt_albis

SCHEMA = """
context { features { key: "label" value { dtype: DT_INT64 } } }
node_sets { key: "user" value { features { key: "traits" value { dtype: DT_FLOAT shape { dim { size: 2 } } } } } }
node_sets { key: "item" value { features { key: "traits" value { dtype: DT_FLOAT shape { dim { size: 3 } } } } } }
edge_sets { key: "follows" value { source: "user" target: "user" } }
edge_sets { key: "rated" value { source: "user" target: "item"
                                 features { key: "stars" value { dtype: DT_FLOAT shape { dim { size: 1 } } } } } }
"""
SPEC = tfgnn.create_graph_spec_from_schema_pb(tfgnn.parse_schema(SCHEMA))


def example(rng: np.random.Generator) -> bytes:
    """A made-up subgraph around user 0, whose label says whether that user's ratings are positive on average."""
    users, items = int(rng.integers(2, 6)), int(rng.integers(2, 8))
    stars = rng.normal(size=[items, 1]).astype("float32")

    def nodes(count: int, width: int) -> tfgnn.NodeSet:
        traits = rng.normal(size=[count, width]).astype("float32")
        return tfgnn.NodeSet.from_fields(sizes=[count], features={"traits": traits})

    def edges(name: str, targets: np.ndarray, **features: np.ndarray) -> tfgnn.EdgeSet:
        adjacency = tfgnn.Adjacency.from_indices(("user", 0 * targets), (name, targets))
        return tfgnn.EdgeSet.from_fields(sizes=[len(targets)], adjacency=adjacency, features=features)

    graph = tfgnn.GraphTensor.from_pieces(
        tfgnn.Context.from_fields(features={"label": [int(stars.mean() > 0)]}),
        {"user": nodes(users, 2), "item": nodes(items, 3)},
        {"follows": edges("user", np.arange(1, users)), "rated": edges("item", np.arange(items), stars=stars)},
    )
    return tfgnn.write_example(graph).SerializeToString()


def write_examples(path: Path, count: int, rng: np.random.Generator) -> runner.DatasetProvider:
    with tf.io.TFRecordWriter(str(path)) as writer:
        for _ in range(count):
            writer.write(example(rng))
    return runner.TFRecordDatasetProvider(filenames=[str(path)])


def model_fn(spec: tfgnn.GraphTensorSpec) -> tf_keras.Model:
    graph = inputs = tf_keras.Input(type_spec=spec)
    graph = tfgnn.keras.layers.MapFeatures(
        node_sets_fn=lambda nodes, node_set_name: tf_keras.layers.Dense(16)(nodes["traits"])
    )(graph)
    shared = {"units": 16, "message_dim": 16, "receiver_tag": tfgnn.SOURCE, "next_state_type": "residual"}
    graph = mt_albis.MtAlbisGraphUpdate(**shared)(graph)
    graph = tfgnn_agg.GOATGraphUpdate(**shared, edge_feature_name="stars")(graph)  # Or MaskGraphUpdate.
    return tf_keras.Model(inputs, graph)


def run(out: Path, epochs: int, num_examples: int = 512) -> runner.RunResult:
    tf_keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    out.mkdir(parents=True, exist_ok=True)
    train, validation = (
        write_examples(out / f"{name}.tfrecord", count, rng)
        for name, count in (("train", num_examples), ("validation", num_examples // 4))
    )
    return runner.run(
        gtspec=SPEC,
        train_ds_provider=train,
        valid_ds_provider=validation,
        task=runner.RootNodeBinaryClassification("user", label_fn=runner.ContextLabelFn("label")),
        model_fn=model_fn,
        optimizer_fn=lambda: tf_keras.optimizers.Adam(0.01),
        trainer=runner.KerasTrainer(tf.distribute.get_strategy(), model_dir=str(out), verbose=2),
        global_batch_size=32,
        epochs=epochs,
    )


if __name__ == "__main__":
    _OUT = flags.DEFINE_string("out", None, "The folder for checkpoints, logs and the export.", required=True)
    _EPOCHS = flags.DEFINE_integer("epochs", 5, "The number of epochs.")
    app.run(lambda _: print(run(Path(_OUT.value), _EPOCHS.value).trained_model.history.history))
