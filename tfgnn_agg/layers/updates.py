"""The graph updates as Keras 2 layers, to stack with TF-GNN's own."""

import tf_keras

from tfgnn_agg.layers.base import GraphLayer
from tfgnn_agg.layers.convs import GOATConv, MaskConv
from tfgnn_agg.updates import goat, mask


@tf_keras.utils.register_keras_serializable(package="tfgnn_agg")
class MaskGraphUpdate(mask.MaskUpdate, GraphLayer):
    __doc__ = mask.MaskUpdate.__doc__
    convolution = MaskConv


@tf_keras.utils.register_keras_serializable(package="tfgnn_agg")
class GOATGraphUpdate(goat.GOATUpdate, GraphLayer):
    __doc__ = goat.GOATUpdate.__doc__
    convolution = GOATConv
