"""The two layers as loops over nodes in NumPy, written to read like the papers, and small graphs to run them on."""

import numpy as np
import tensorflow as tf
import tensorflow_gnn as tfgnn


def sigmoid(x):
    return 0.5 * np.tanh(0.5 * x) + 0.5


def inboxes(num_receivers, senders, receivers, sender_states, edge_states, add_self_loops=False):
    """For each receiver, the list of (sender, [h_j || e_ij])."""
    boxes = []
    for i in range(num_receivers):
        edges = [(senders[k], edge_states[k]) for k in np.flatnonzero(receivers == i)]
        if add_self_loops:
            loops = [e for j, e in edges if j == i] or [np.zeros(edge_states.shape[1])]
            edges = [(j, e) for j, e in edges if j != i] + [(i, np.mean(loops, 0))]
        boxes.append([(j, np.concatenate([sender_states[j], e])) for j, e in edges])
    return boxes


def mask(config, weights, receiver_states, boxes, width):
    layers = list(zip(weights[::2], weights[1::2], strict=True)) if config["use_bias"] else [(w, 0) for w in weights]
    out_degrees = np.bincount([j for box in boxes for j, _ in box])
    result = np.zeros([len(boxes), width])
    for i, (h_i, box) in enumerate(zip(receiver_states, boxes, strict=True)):
        for j, h_j in box:
            node = h_j[: len(h_i)]
            pairs = [abs(h_i - node) if name == "difference" else h_i * node for name in config["pair_features"]]
            x = np.concatenate([h_i, h_j, *pairs])
            for depth, (kernel, bias) in enumerate(layers):
                x = (np.maximum(x, 0) if depth else x) @ kernel + bias
            m = 1 if config["constant_mask"] else sigmoid(x) if config["activation"] == "sigmoid" else np.maximum(x, 0)
            norm = {"sum": 1, "mean": len(box), "symmetric": np.sqrt(len(box) * out_degrees[j])}
            result[i] += m * h_j / norm[config["reduce_type"]]
    return result


def rnn(cell, sequence, kernel, recurrent_kernel, bias):
    h = c = np.zeros(len(recurrent_kernel))
    for x in sequence:
        if cell == "lstm":
            i, f, g, o = np.split(x @ kernel + h @ recurrent_kernel + bias, 4)
            c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
            h = sigmoid(o) * np.tanh(c)
        elif cell == "gru":
            (xz, xr, xh), (hz, hr, hh) = np.split(x @ kernel + bias[0], 3), np.split(h @ recurrent_kernel + bias[1], 3)
            h = sigmoid(xz + hz) * h + (1 - sigmoid(xz + hz)) * np.tanh(xh + sigmoid(xr + hr) * hh)
        else:
            h = np.tanh(x @ kernel + h @ recurrent_kernel + bias)
    return h


def leaky_relu(x):
    return np.where(x > 0, x, 0.2 * x)


def goat(config, weights, receiver_states, boxes, width):
    *projections, attention, kernel, recurrent_kernel, bias = weights
    heads, channels = config["num_heads"], config["per_head_channels"]
    projections = projections or [np.eye(width)]
    result = np.zeros([len(boxes), heads, channels])
    for head in range(heads):
        for_sender, for_receiver = (np.split(projections[k], heads, 1)[head] for k in (0, -1))
        for i, (h_i, box) in enumerate(zip(receiver_states, boxes, strict=True)):
            if not box:
                continue
            z_i, z = h_i @ for_receiver[: len(h_i)], np.array([h_j @ for_sender for _, h_j in box])
            if config["scoring"] == "gatv2":
                a = leaky_relu(z_i + z) @ attention[head, 0]
            else:
                a = leaky_relu(z_i @ attention[head, 0] + z @ attention[head, -1])
            order = np.argsort(-a)[: config["max_neighbors"]]
            p = np.exp(a[order] - a.max())
            p *= (len(order) if config["degree_scaling"] else 1) / p.sum()
            sequence = (p[:, None] * z[order])[:: -1 if config["order"] == "ascending" else 1]
            result[i, head] = rnn(config["cell"], sequence, kernel[head], recurrent_kernel[head], bias[head])
    return result.reshape(len(boxes), -1)


def expected(conv, weights, senders, receivers, sender_states, edge_states, receiver_states):
    """What `conv` should return with these weights. States that it does not read have width 0."""
    config = conv.get_config()
    boxes = inboxes(len(receiver_states), senders, receivers, sender_states, edge_states, config["add_self_loops"])
    width = sender_states.shape[1] + edge_states.shape[1]
    return (goat if "cell" in config else mask)(config, weights, receiver_states, boxes, width)


def make_graph(senders, receivers, states, edge_states=None, index_dtype=tf.int32):
    edge_states = np.zeros([len(senders), 1], "float32") if edge_states is None else edge_states
    return tfgnn.homogeneous(
        *(tf.constant(ends, index_dtype) for ends in (senders, receivers)),
        node_features=tf.convert_to_tensor(states),
        edge_features=tf.convert_to_tensor(edge_states),
        node_set_sizes=tf.constant([states.shape[0]], index_dtype),
        edge_set_sizes=tf.constant([len(senders)], index_dtype),
    )


def random_edges(rng, num_nodes=12, num_edges=30):
    """Has a hub, parallel edges, a node with two stored loops, and a last node that receives nothing."""
    senders, receivers = rng.integers(num_nodes, size=num_edges), rng.integers(num_nodes - 1, size=num_edges)
    receivers[:8], senders[8:10], receivers[8:10], senders[10:12], receivers[10:12] = 0, 1, 2, 3, 3
    return senders, receivers
