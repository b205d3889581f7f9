"""SavedModels for TensorFlow Serving."""

from tfgnn_agg.serving.saving import export

__all__ = ["export"]
