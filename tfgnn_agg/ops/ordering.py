import tensorflow as tf


def sort_rows(rows, scores):
    s = tf.transpose(tf.gather(scores, rows.values))
    order = tf.argsort(s, direction="DESCENDING", stable=True)
    order = tf.gather(order, tf.argsort(tf.gather(rows.value_rowids(), order), stable=True), batch_dims=1)
    return rows.with_values(tf.ensure_shape(tf.transpose(tf.gather(rows.values, order)), [None, scores.shape[1]]))
