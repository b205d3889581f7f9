"""The models that the command trains: settings as data, and the stages that they stand for."""

from tfgnn_agg.keras3.presets.build import build_model
from tfgnn_agg.keras3.presets.recipes import preset
from tfgnn_agg.keras3.presets.settings import Preset

__all__ = ["Preset", "build_model", "preset"]
