"""The convolutions as Keras 3 layers."""

from typing import Any

import keras
import tensorflow as tf

from tfgnn_agg.convs import goat, mask
from tfgnn_agg.convs.base import Convolution
from tfgnn_agg.keras3.base import GraphLayer


class Conv(Convolution, GraphLayer):
    """The Keras 3 shell: `class XConv(XMixin, Conv)` is a finished layer."""

    keras = keras

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seed_generator = keras.random.SeedGenerator()  # A variable, so that a checkpoint can hold it.

    def draw_seed(self) -> tf.Tensor:
        return tf.cast(self.seed_generator.next(), tf.int32)


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class MaskConv(mask.Mask, Conv):
    __doc__ = mask.Mask.__doc__


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class GOATConv(goat.GOAT, Conv):
    __doc__ = goat.GOAT.__doc__
