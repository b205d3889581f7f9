"""The Keras 2 base for layers whose weights depend on a graph."""

from typing import Any, Self

import tensorflow as tf
import tf_keras


class GraphLayer(tf_keras.layers.Layer):
    """A Keras 2 layer with a mixin's `build_for` and `built_sizes`.

    Keras 2 revives a saved layer from its config alone, and weights made after that would replace the saved ones.
    So the config of a built layer holds its sizes.
    """

    keras = tf_keras

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | ({} if self.built_sizes is None else {"sizes": self.built_sizes})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        layer = cls(**{name: value for name, value in config.items() if name != "sizes"})
        if "sizes" in config:
            with tf.name_scope(layer.name):  # The weights are named as at a first call.
                layer.build_for(config["sizes"])
        return layer
