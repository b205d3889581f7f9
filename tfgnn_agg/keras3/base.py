"""The Keras 3 base for layers that take a GraphTensor."""

from collections.abc import Mapping
from typing import Any

import keras
import tensorflow_gnn as tfgnn


class GraphLayer(keras.layers.Layer):
    """A Keras 3 layer whose `call(graph, ...)` takes a GraphTensor.

    Keras 3 knows no shape for a GraphTensor. A subclass whose weights depend on the graph returns what it needs to
    know from `measure`, as JSON data, and makes the weights in `build_for`. That data is saved with the model.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_jit = False  # Sizes are dynamic, and the kernels compile themselves.

    def measure(self, graph: tfgnn.GraphTensor, *args: Any, **call_kwargs: Any) -> dict[str, Any]:
        return {}

    def build_for(self, sizes: Mapping[str, Any]) -> None:
        pass

    def build(self, sizes: Mapping[str, Any]) -> None:
        self.build_for(sizes)

    def __call__(self, graph: tfgnn.GraphTensor, **kwargs: Any) -> Any:
        if not self.built:
            self.build(self.measure(graph, **kwargs))
        return super().__call__(graph=graph, **kwargs)  # Keras 3 takes only tensors as positional arguments.
