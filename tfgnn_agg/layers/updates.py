"""The graph updates as Keras 2 layers, to stack with TF-GNN's own."""

from typing import Any, Self

import tf_keras

from tfgnn_agg.layers.convs import GOATConv, MaskConv
from tfgnn_agg.updates import base, goat, mask


class _Shell(base.Update, tf_keras.layers.Layer):
    """Keras 2 revives a saved layer from its config alone, so the config of a built update holds its sizes."""

    keras = tf_keras

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | ({"sizes": self.wiring.sizes} if self.wiring else {})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        layer = cls(**{name: value for name, value in config.items() if name != "sizes"})
        if "sizes" in config:
            layer.build_for(config["sizes"])
        return layer


@tf_keras.utils.register_keras_serializable(package="tfgnn_agg")
class MaskGraphUpdate(mask.MaskUpdate, _Shell):
    __doc__ = mask.MaskUpdate.__doc__
    convolution = MaskConv


@tf_keras.utils.register_keras_serializable(package="tfgnn_agg")
class GOATGraphUpdate(goat.GOATUpdate, _Shell):
    __doc__ = goat.GOATUpdate.__doc__
    convolution = GOATConv
