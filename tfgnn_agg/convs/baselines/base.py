"""What the baselines with weights share."""

from typing import Any

import tensorflow as tf

from tfgnn_agg.convs.base import Convolution, check_count


class WithUnits(Convolution):
    """A convolution whose result is `units` wide."""

    def __init__(self, *, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("units", units)
        self.units = units

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units}

    @property
    def output_width(self) -> int:
        return self.units

    def add_dense(self, name: str, width: int) -> list[Any]:
        """Makes the kernel and bias that `dense` takes, from `width` to `units`."""
        return [self.add_kernel(f"{name}_kernel", [width, self.units]), self.add_bias(f"{name}_bias", [self.units])]


def dense(x: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    return tf.nn.bias_add(tf.matmul(x, kernel), bias)
