"""The one recurrent scan: for all cells, all heads at once, compiled or not."""

import dataclasses
from typing import Any

import tensorflow as tf

from tfgnn_agg.ops.cells import Cell, States
from tfgnn_agg.ops.indexing import shaped_like
from tfgnn_agg.ops.xla import Tensors


@dataclasses.dataclass(frozen=True)
class Scan:
    """A kernel that reads packed rows, one value in each lane at each step, and resets a lane when its row ends.

    A slot is `step * num_lanes + lane`. The values are padded to at least the number of slots; the last is padding.

    Inputs:
        table: `[size * heads, width]`, what is read. Without a "kernel" among the weights, it is already `x W`.
        scales: `[values, heads]`, a factor for each value.
        weights: "recurrent_kernel" `[heads, channels, gate_width]`, "bias" `[heads, 1 or 2, gate_width]`, and
            perhaps "kernel" `[heads, width, gate_width]`.

    Indices:
        sources: `[values, heads]`, each value's row of the table, before the heads are counted in.
        positions: `range(values)`. Made inside, XLA would compile it in as a constant of that size.
        slots: `[values]`, each value's slot. Padding shares the last slot, which the scan never reaches.
        row_ids: `[values]`, each value's row. Padding has the result's last row, a spare one.
        num_steps: How many steps hold values.
        steps, lanes, result: Empty tensors with as many rows as there are steps, lanes, and rows of the result.

    The result is `[rows * heads, channels]`. Each group takes an equal share of the lanes.
    """

    cell: Cell
    heads: int
    channels: int
    num_groups: int
    keeps_states: bool  # For the backward pass, which computes the gates again from them.

    def forward(self, inputs: Tensors, indices: Tensors, group: tf.Tensor) -> tuple[tf.Tensor, Any]:
        plan, zeros = self._plan(inputs, indices, group)

        def body(t: tf.Tensor, states: States, result: tf.Tensor, history: list[tf.TensorArray]) -> tuple[Any, ...]:
            now = {name: tf.gather(x, t) for name, x in plan.items()}
            history = [kept.write(t, state) for kept, state in zip(history, states, strict=False)]
            states = self._step(tf.gather_nd(inputs["table"], now["source"]), now["scale"], states, inputs["weights"])
            result = tf.tensor_scatter_nd_update(result, now["target"], states[0])
            # A select, not a product, so that one row's NaN does not reach the next.
            states = tuple(shaped_like(tf.where(now["is_last"], tf.zeros([], x.dtype), x), zeros[0]) for x in states)
            return t + 1, states, result, history

        dtype = inputs["table"].dtype
        result = tf.zeros([tf.shape(indices["result"])[0] * self.heads, self.channels], dtype)
        history = [tf.TensorArray(dtype, tf.shape(indices["steps"])[0]) for _ in zeros if self.keeps_states]
        _, _, result, history = tf.while_loop(lambda t, *_: t < indices["num_steps"], body, (0, zeros, result, history))
        return result, [kept.stack() for kept in history]  # Each [steps, heads, lanes, channels].

    def backward(self, inputs: Tensors, indices: Tensors, group: tf.Tensor, saved: Any, upstream: tf.Tensor) -> Tensors:
        plan, zeros = self._plan(inputs, indices, group)

        def body(t: tf.Tensor, d_states: States, totals: Tensors) -> tuple[Any, ...]:
            now = {name: tf.gather(x, t) for name, x in plan.items()}
            before = tuple(shaped_like(tf.gather(kept, t), zeros[0]) for kept in saved)
            arguments = tf.gather_nd(inputs["table"], now["source"]), now["scale"], before, inputs["weights"]
            with tf.GradientTape() as tape:
                tape.watch(arguments)
                states = self._step(*arguments)
            at_end = tf.gather_nd(upstream, now["target"]), tf.zeros([], upstream.dtype)  # Only h is a result.
            d_states = tuple(tf.where(now["is_last"], end, d) for end, d in zip(at_end, d_states, strict=False))
            d_x, d_scale, d_states, d_weights = tape.gradient(states, arguments, d_states)
            totals = {
                "table": tf.tensor_scatter_nd_add(totals["table"], now["source"], d_x),
                "scales": tf.tensor_scatter_nd_update(totals["scales"], now["value"], tf.transpose(d_scale[..., 0])),
                "weights": tf.nest.map_structure(tf.add, totals["weights"], d_weights),
            }
            return t - 1, tuple(shaped_like(d, zeros[0]) for d in d_states), totals

        start = indices["num_steps"] - 1, zeros, tf.nest.map_structure(tf.zeros_like, inputs)
        return tf.while_loop(lambda t, *_: t >= 0, body, start)[2]

    def _step(self, x: tf.Tensor, scale: tf.Tensor, states: States, weights: Tensors) -> States:
        from_input, from_state = x * scale, tf.matmul(states[0], weights["recurrent_kernel"])
        if "kernel" in weights:
            from_input = tf.matmul(from_input, weights["kernel"])
        if len(self.cell.initial_biases) == 1:
            return self.cell.step(from_input + weights["bias"], from_state, states)
        input_bias, state_bias = tf.split(weights["bias"], 2, 1)
        return self.cell.step(from_input + input_bias, from_state + state_bias, states)

    def _plan(self, inputs: Tensors, indices: Tensors, group: tf.Tensor) -> tuple[Tensors, States]:
        """Returns what the group's lanes read and write, as `[steps, heads or 1, lanes, 1]`, and their first states."""
        steps, all_lanes, num_rows = (tf.shape(indices[name])[0] for name in ("steps", "lanes", "result"))
        lanes, row_ids = all_lanes // self.num_groups, indices["row_ids"]
        num_values = tf.size(row_ids)
        values = tf.tensor_scatter_nd_update(
            tf.fill([num_values], num_values - 1), indices["slots"][:, None], indices["positions"]
        )
        values = tf.gather(tf.reshape(values[: steps * all_lanes], [steps, self.num_groups, lanes]), group, axis=1)

        def per_slot(x: tf.Tensor) -> tf.Tensor:
            return tf.transpose(tf.gather(x, values), [0, 2, 1])[..., None]

        ends = per_slot(tf.where(row_ids != tf.roll(row_ids, -1, 0), row_ids, num_rows - 1)[:, None])
        head = tf.range(self.heads)[:, None, None]
        plan = {
            "source": per_slot(indices["sources"]) * self.heads + head,
            "scale": per_slot(inputs["scales"]),
            "is_last": ends < num_rows - 1,
            "target": ends * self.heads + head,
        }
        if self.keeps_states:
            plan["value"] = values[..., None]  # [steps, lanes, 1]
        zeros = tf.zeros([self.heads, lanes, self.channels], inputs["table"].dtype)
        return plan, (zeros,) * self.cell.num_states
