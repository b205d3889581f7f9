import tensorflow as tf

from tfgnn_agg.ops.cells import CELLS


def ragged_rnn(rows, kernel, recurrent_kernel, bias, *, cell="lstm", table=None, scales=None):
    kernel, recurrent_kernel, bias = map(tf.convert_to_tensor, (kernel, recurrent_kernel, bias))
    if kernel.shape.rank == 2:
        rows = rows.with_values(rows.values[:, None])
        table, scales = (x if x is None else x[:, None] for x in (table, scales))
        return ragged_rnn(rows, kernel[None], recurrent_kernel[None], bias[None], cell=cell, table=table, scales=scales)[:, 0]
    x = rows.values if table is None else tf.transpose(tf.gather(tf.transpose(table, [1, 0, 2]), tf.transpose(rows.values), batch_dims=1), [1, 0, 2])
    if scales is not None:
        x *= scales[..., None]
    bx, br = (bias[:, 0], bias[:, 1]) if cell == "gru" else (bias, 0.0)
    x = tf.einsum("ehc,hcg->ehg", x, kernel) + bx
    lengths, starts = tf.cast(rows.row_lengths(), tf.int32), tf.cast(rows.row_starts(), tf.int32)
    h = tf.zeros([tf.size(lengths), *recurrent_kernel.shape[:2]], x.dtype)

    def body(t, h, c):
        on = tf.where(lengths > t)
        hh = tf.gather_nd(h, on)
        hh, cc = CELLS[cell].step(tf.gather(x, tf.gather_nd(starts, on) + t), tf.einsum("ehc,hcg->ehg", hh, recurrent_kernel) + br, hh, tf.gather_nd(c, on))
        return t + 1, tf.tensor_scatter_nd_update(h, on, hh), tf.tensor_scatter_nd_update(c, on, cc)

    return tf.while_loop(lambda t, *_: t < tf.reduce_max(lengths), body, (0, h, h))[1]
