"""Mask and GOAT as Keras 3 layers, and a keras.Model over GraphTensors.

Importing this package registers its layers, so that `keras.saving.load_model` finds them.
"""

from tfgnn_agg.keras3 import baselines, presets
from tfgnn_agg.keras3.base import GraphLayer
from tfgnn_agg.keras3.convs import GOATConv, MaskConv
from tfgnn_agg.keras3.initial_states import InitialStates
from tfgnn_agg.keras3.model import GraphModel
from tfgnn_agg.keras3.propagation import KeepStates, PageRankStep
from tfgnn_agg.keras3.readouts import GraphReadout, NodeReadout
from tfgnn_agg.keras3.updates import GOATGraphUpdate, GraphUpdate, MaskGraphUpdate

__all__ = [
    "GOATConv",
    "GOATGraphUpdate",
    "GraphLayer",
    "GraphModel",
    "GraphReadout",
    "GraphUpdate",
    "InitialStates",
    "KeepStates",
    "MaskConv",
    "MaskGraphUpdate",
    "NodeReadout",
    "PageRankStep",
    "baselines",
    "presets",
]
