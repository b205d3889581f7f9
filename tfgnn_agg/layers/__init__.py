"""Mask and GOAT as Keras 2 layers: pieces for TF-GNN's own layers and templates."""

from tfgnn_agg.layers.config_dict import graph_update_from_config_dict, graph_update_get_config_dict
from tfgnn_agg.layers.convs import GOATConv, MaskConv
from tfgnn_agg.layers.updates import GOATGraphUpdate, MaskGraphUpdate

__all__ = [
    "GOATConv",
    "GOATGraphUpdate",
    "MaskConv",
    "MaskGraphUpdate",
    "graph_update_from_config_dict",
    "graph_update_get_config_dict",
]
