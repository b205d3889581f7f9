"""The baseline convolutions as Keras 3 layers, for the presets and for `GraphUpdate`."""

import keras

from tfgnn_agg.convs.baselines import gat, gcn, gin, lgcl, maximum, pna, sage
from tfgnn_agg.keras3.convs import Conv


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class GCNConv(gcn.GCN, Conv):
    __doc__ = gcn.GCN.__doc__


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class GATConv(gat.GAT, Conv):
    __doc__ = gat.GAT.__doc__


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class SAGEMeanConv(sage.SAGEMean, Conv):
    __doc__ = sage.SAGEMean.__doc__


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class SAGEMaxConv(sage.SAGEMax, Conv):
    __doc__ = sage.SAGEMax.__doc__


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class SAGELSTMConv(sage.SAGELSTM, Conv):
    __doc__ = sage.SAGELSTM.__doc__


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class MaxConv(maximum.Max, Conv):
    __doc__ = maximum.Max.__doc__


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class GINConv(gin.GIN, Conv):
    __doc__ = gin.GIN.__doc__


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class PNAConv(pna.PNA, Conv):
    __doc__ = pna.PNA.__doc__


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class LGCLConv(lgcl.LGCL, Conv):
    __doc__ = lgcl.LGCL.__doc__
