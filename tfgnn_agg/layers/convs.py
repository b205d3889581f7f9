"""The convolutions as Keras 2 layers, for TF-GNN's own layers and templates."""

import tf_keras

from tfgnn_agg.convs import goat, mask
from tfgnn_agg.layers.base import GraphLayer


@tf_keras.utils.register_keras_serializable(package="tfgnn_agg")
class MaskConv(mask.Mask, GraphLayer):
    __doc__ = mask.Mask.__doc__


@tf_keras.utils.register_keras_serializable(package="tfgnn_agg")
class GOATConv(goat.GOAT, GraphLayer):
    __doc__ = goat.GOAT.__doc__
