"""What a PyTorch user would write for one layer. Needs the `peers` extra.

Whatever depends on the topology alone (self loops, grouping by receiver, degree buckets) is prepared outside the
timed step, which favours the peers.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch_geometric.nn import ResGatedGraphConv
from torch_geometric.nn.aggr import LSTMAggregation
from torch_geometric.utils import softmax

from pipelines.benchmarks.graphs import Graph
from pipelines.benchmarks.layer_cases import Layer, Step, component_sizes

Forward = Callable[[Tensor], Tensor]
CELLS = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}


def edges(layer: Layer, graph: Graph) -> tuple[Tensor, Tensor, int]:
    """Returns senders and receivers, grouped by receiver, and the number of receivers."""
    nodes = torch.arange(graph.num_nodes)
    if layer.to_context:
        sizes = torch.tensor(component_sizes(graph))
        return nodes, torch.repeat_interleave(sizes), len(sizes)
    loops = nodes if layer.name == "goat" else nodes[:0]
    receivers, order = torch.cat([torch.tensor(graph.receivers), loops]).sort(stable=True)
    return torch.cat([torch.tensor(graph.senders), loops])[order], receivers, graph.num_nodes


def goat(peer: str, layer: Layer, graph: Graph) -> Forward:
    """ "buckets" runs the RNN once for each degree, as DGL does. "padded" is PyG's LSTMAggregation."""
    (senders, receivers, n), units = edges(layer, graph), layer.units
    degrees = receivers.bincount(minlength=n)
    starts = degrees.cumsum(0) - degrees
    nodes_by_degree = [(degrees == degree).nonzero()[:, 0] for degree in degrees.unique()]
    buckets = [starts[nodes, None] + torch.arange(degrees[nodes[0]]) for nodes in nodes_by_degree]
    bucket_order = torch.cat([bucket.flatten() for bucket in buckets])
    node_order = torch.cat(nodes_by_degree).argsort()
    edge_states = torch.randn(len(senders), layer.edge_units)

    def head() -> Forward:
        project, score, own = nn.Linear(units, units), nn.Linear(units, 2), nn.Linear(units, units)
        project_edges = nn.Linear(layer.edge_units, units, bias=False) if layer.edge_units else None
        rnn = LSTMAggregation(units, units) if peer == "padded" else CELLS[layer.cell](units, units, batch_first=True)

        def forward(x: Tensor) -> Tensor:
            z = table = project(x)
            rows = senders
            if project_edges is not None:
                table, rows = z.index_select(0, senders) + project_edges(edge_states), torch.arange(len(senders))
            if layer.scoring == "gatv2":
                pairs = table.index_select(0, rows) + own(x).index_select(0, receivers)
                logits = nn.functional.leaky_relu(pairs, 0.2) @ score.weight[0]
            else:
                as_receiver, as_sender = score(z).unbind(1)
                logits = (as_sender if table is z else table @ score.weight[1])[rows]
                logits = nn.functional.leaky_relu(logits if layer.to_context else logits + as_receiver[receivers], 0.2)
            weights = softmax(logits, receivers, num_nodes=n)
            order = logits.argsort(descending=True)
            order = order[receivers[order].argsort(stable=True)]
            order = order if peer == "padded" else order[bucket_order]
            messages = weights[order, None] * table.index_select(0, rows[order])
            if peer == "padded":
                return rnn(messages, receivers, dim_size=n)
            chunks = messages.split([bucket.numel() for bucket in buckets])
            states = [rnn(chunk.view(*bucket.shape, -1))[1] for chunk, bucket in zip(chunks, buckets, strict=True)]
            return torch.cat([s[0][0] if layer.cell == "lstm" else s[0] for s in states]).index_select(0, node_order)

        return forward

    heads = [head() for _ in range(layer.heads)]
    return lambda x: torch.cat([forward(x) for forward in heads], 1)


def mask(peer: str, layer: Layer, graph: Graph) -> Forward:
    """ "eager" and "compile" are index_select and index_add. "pyg" is ResGatedGraphConv without its value layer."""
    (senders, receivers, n), units = edges(layer, graph), layer.units
    if peer == "pyg":
        gated = ResGatedGraphConv(units, units, root_weight=False, bias=False)
        gated.lin_value = nn.Identity()
        edge_index = torch.stack([senders, receivers])
        return lambda x: gated(x, edge_index)
    width, edge_states = units + layer.edge_units, torch.randn(len(senders), layer.edge_units)
    from_receiver, from_sender = nn.Linear(units, width), nn.Linear(units, width, bias=layer.to_context)
    from_edge = nn.Linear(layer.edge_units, width, bias=False) if layer.edge_units else None

    def forward(x: Tensor) -> Tensor:
        if layer.to_context:
            gates, sent = from_sender(x), x
        else:
            gates = from_receiver(x).index_select(0, receivers) + from_sender(x).index_select(0, senders)
            sent = x.index_select(0, senders)
        if from_edge is not None:
            gates, sent = gates + from_edge(edge_states), torch.cat([sent, edge_states], 1)
        return x.new_zeros(n, width).index_add(0, receivers, torch.sigmoid(gates) * sent)

    return torch.compile(forward) if peer == "compile" else forward


def step_maker(peer: str, layer: Layer) -> Callable[[Graph], Step | None]:
    def make_step(graph: Graph) -> Step | None:
        if peer == "padded" and (layer.cell != "lstm" or layer.is_too_large_to_pad(graph)):
            return None
        if peer == "pyg" and (layer.edge_units or layer.to_context):
            return None
        forward = (goat if layer.name == "goat" else mask)(peer, layer, graph)
        x = torch.randn(graph.num_nodes, layer.units, requires_grad=True)
        return lambda: forward(x).square().sum().backward()

    return make_step
