"""The convolutions as Keras 2 layers, for TF-GNN's own layers and templates."""

import tf_keras

from tfgnn_agg.convs import goat, mask


@tf_keras.utils.register_keras_serializable(package="tfgnn_agg")
class MaskConv(mask.Mask, tf_keras.layers.Layer):
    __doc__ = mask.Mask.__doc__
    keras = tf_keras


@tf_keras.utils.register_keras_serializable(package="tfgnn_agg")
class GOATConv(goat.GOAT, tf_keras.layers.Layer):
    __doc__ = goat.GOAT.__doc__
    keras = tf_keras
