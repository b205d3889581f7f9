"""The graph updates as Keras 3 layers."""

import types
from collections.abc import Mapping
from typing import Any, Self

import keras

from tfgnn_agg.keras3.base import GraphLayer
from tfgnn_agg.keras3.convs import Conv, GOATConv, MaskConv
from tfgnn_agg.updates import base, goat, mask


class _Shell(base.Update, GraphLayer):
    keras = keras


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class MaskGraphUpdate(mask.MaskUpdate, _Shell):
    __doc__ = mask.MaskUpdate.__doc__
    convolution = MaskConv


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class GOATGraphUpdate(goat.GOATUpdate, _Shell):
    __doc__ = goat.GOATUpdate.__doc__
    convolution = GOATConv


@keras.saving.register_keras_serializable(package="tfgnn_agg")
class GraphUpdate(_Shell):
    """The same update around any Keras 3 convolution of this package, such as a baseline.

    ```python
    GraphUpdate(baselines.GATConv, {"per_head_channels": 16}, units=64, receiver_tag=tfgnn.TARGET)
    ```

    Args:
        convolution: The convolution's class. With None, no edge is read, and each node set gets a dense layer.
        convolution_arguments: That class's own arguments, as JSON data.
        **kwargs: `units`, `receiver_tag` and the other arguments of `tfgnn_agg.updates.base.Update`.
    """

    def __init__(
        self, convolution: type[Conv] | None, convolution_arguments: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.convolution = convolution
        self.has_convolution = convolution is not None
        self._arguments = types.SimpleNamespace(**convolution_arguments or {})  # Keras would wrap a dict.
        if self.has_convolution:
            self.make_convolution()  # So that a wrong argument fails here, not at the first call.

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "convolution": self.convolution and keras.saving.get_registered_name(self.convolution),
            "convolution_arguments": dict(vars(self._arguments)),
        }

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        name = config["convolution"]
        convolution = name and keras.saving.get_registered_object(name)
        if name and convolution is None:
            raise ValueError(f"The convolution {name!r} is not known. Import the module that registers it first.")
        return cls(**{**config, "convolution": convolution})

    def make_convolution(self, **arguments: Any) -> Conv:
        assert self.convolution is not None
        return self.convolution(**vars(self._arguments), **arguments)
