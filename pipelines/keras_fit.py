"""A Keras 3 script to copy: fit, evaluate, save and export a GraphModel.

python -m pipelines.keras_fit --out=runs/keras_fit
"""

from pathlib import Path

import keras
from absl import app, flags

import tfgnn_agg
from tfgnn_agg import data, keras3

# isort: split
import tensorflow_gnn as tfgnn  # After tfgnn_agg, which selects the Keras 2 that TF-GNN needs.


def run(out: Path, epochs: int) -> dict[str, float]:
    keras.utils.set_random_seed(0)
    # Any tf.data.Dataset of (GraphTensor, labels) or (GraphTensor, labels, weights) can stand in for these.
    source = data.load("feature-contrast")
    train, validation, test = (data.batches(source, rows) for rows in source.split.parts.values())

    model = keras3.GraphModel(
        source.spec,
        [
            keras3.InitialStates("features", units=32),
            keras3.MaskGraphUpdate(units=32, receiver_tag=tfgnn.TARGET, reduce_type="sum", normalization_type="none"),
            keras3.NodeReadout("nodes"),
            keras.layers.Dense(1),
        ],
    )
    model.compile(keras.optimizers.Adam(0.01), "mse", metrics=[keras.metrics.R2Score(name="r2")])
    stopping = keras.callbacks.EarlyStopping(patience=50, restore_best_weights=True)
    model.fit(train, validation_data=validation, epochs=epochs, callbacks=[stopping], verbose=2)

    out.mkdir(parents=True, exist_ok=True)
    model.save(out / "model.keras")
    tfgnn_agg.export(model, out / "saved_model", task=source.task)
    return model.evaluate(test, return_dict=True)


if __name__ == "__main__":
    _OUT = flags.DEFINE_string("out", None, "The folder for model.keras and saved_model.", required=True)
    _EPOCHS = flags.DEFINE_integer("epochs", 300, "The most epochs to train for.")
    app.run(lambda _: print(run(Path(_OUT.value), _EPOCHS.value)))
