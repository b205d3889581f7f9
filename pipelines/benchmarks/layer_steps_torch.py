"""What a PyTorch user would write for one layer. Needs the `peers` extra.

Whatever depends on the topology alone (self loops, grouping by receiver, degree buckets) is prepared outside the
timed step, which favours the peers.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import ResGatedGraphConv
from torch_geometric.nn.aggr import LSTMAggregation
from torch_geometric.utils import softmax

from pipelines.benchmarks.graphs import Graph
from pipelines.benchmarks.layer_cases import Layer, Step, component_sizes

CELLS = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}


class Edges:
    """A graph's edges, grouped by receiver, and the receivers, grouped by degree."""

    def __init__(self, layer: Layer, graph: Graph) -> None:
        nodes = torch.arange(graph.num_nodes)
        if layer.to_context:
            sizes = torch.tensor(component_sizes(graph))
            self.senders, self.receivers, self.num_receivers = nodes, torch.repeat_interleave(sizes), len(sizes)
        else:
            loops = nodes if layer.name == "goat" else nodes[:0]
            self.receivers, order = torch.cat([torch.tensor(graph.receivers), loops]).sort(stable=True)
            self.senders, self.num_receivers = torch.cat([torch.tensor(graph.senders), loops])[order], graph.num_nodes
        self.index = torch.stack([self.senders, self.receivers])
        self.states = torch.randn(len(self.senders), layer.edge_units)
        degrees = self.receivers.bincount(minlength=self.num_receivers)
        starts = degrees.cumsum(0) - degrees
        by_degree = [(degrees == degree).nonzero()[:, 0] for degree in degrees.unique()]
        self.buckets = [starts[nodes, None] + torch.arange(int(degrees[nodes[0]])) for nodes in by_degree]
        self.bucket_order = torch.cat([bucket.flatten() for bucket in self.buckets])
        self.node_order = torch.cat(by_degree).argsort()


class GOATHead(nn.Module):
    """The peer "buckets" runs the RNN once for each degree, as DGL does; "padded" is PyG's LSTMAggregation."""

    def __init__(self, peer: str, layer: Layer) -> None:
        super().__init__()
        self.layer, self.padded, units = layer, peer == "padded", layer.units
        self.project, self.score, self.own = nn.Linear(units, units), nn.Linear(units, 2), nn.Linear(units, units)
        self.project_edges = nn.Linear(layer.edge_units, units, bias=False) if layer.edge_units else None
        self.rnn = LSTMAggregation(units, units) if self.padded else CELLS[layer.cell](units, units, batch_first=True)

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        z = table = self.project(x)
        rows, receivers = edges.senders, edges.receivers
        if self.project_edges is not None:
            table, rows = z.index_select(0, rows) + self.project_edges(edges.states), torch.arange(len(rows))
        if self.layer.scoring == "gatv2":
            pairs = table.index_select(0, rows) + self.own(x).index_select(0, receivers)
            logits = nn.functional.leaky_relu(pairs, 0.2) @ self.score.weight[0]
        else:
            as_receiver, as_sender = self.score(z).unbind(1)
            logits = (as_sender if table is z else table @ self.score.weight[1])[rows]
            logits = nn.functional.leaky_relu(logits if self.layer.to_context else logits + as_receiver[receivers], 0.2)
        weights = softmax(logits, receivers, num_nodes=edges.num_receivers)
        order = logits.argsort(descending=True)
        order = order[receivers[order].argsort(stable=True)]
        order = order if self.padded else order[edges.bucket_order]
        messages = weights[order, None] * table.index_select(0, rows[order])
        if self.padded:
            return self.rnn(messages, receivers, dim_size=edges.num_receivers)
        chunks = messages.split([bucket.numel() for bucket in edges.buckets])
        states = [self.rnn(chunk.view(*b.shape, -1))[1] for chunk, b in zip(chunks, edges.buckets, strict=True)]
        outputs = [state[0][0] if self.layer.cell == "lstm" else state[0] for state in states]
        return torch.cat(outputs).index_select(0, edges.node_order)


class GOAT(nn.Module):
    def __init__(self, peer: str, layer: Layer) -> None:
        super().__init__()
        self.heads = nn.ModuleList(GOATHead(peer, layer) for _ in range(layer.heads))

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        return torch.cat([head(x, edges) for head in self.heads], 1)


class Mask(nn.Module):
    """The peers "eager" and "compile": index_select and index_add, with the projections on nodes."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.to_context, width = layer.to_context, layer.units + layer.edge_units
        self.from_receiver = nn.Linear(layer.units, width)
        self.from_sender = nn.Linear(layer.units, width, bias=layer.to_context)
        self.from_edge = nn.Linear(layer.edge_units, width, bias=False) if layer.edge_units else None

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        gates, sent = self.from_sender(x), x
        if not self.to_context:
            gates = self.from_receiver(x).index_select(0, edges.receivers) + gates.index_select(0, edges.senders)
            sent = x.index_select(0, edges.senders)
        if self.from_edge is not None:
            gates, sent = gates + self.from_edge(edges.states), torch.cat([sent, edges.states], 1)
        return x.new_zeros(edges.num_receivers, sent.shape[1]).index_add(0, edges.receivers, gates.sigmoid() * sent)


class PygMask(nn.Module):
    """The peer "pyg": ResGatedGraphConv without its value layer is the mask aggregator."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.gated = ResGatedGraphConv(layer.units, layer.units, root_weight=False, bias=False)
        self.gated.lin_value = nn.Identity()

    def forward(self, x: Tensor, edges: Edges) -> Tensor:
        return self.gated(x, edges.index)


def make_convolution(peer: str, layer: Layer) -> Any:
    if layer.name == "goat":
        return GOAT(peer, layer)
    if peer == "compile":
        torch.compiler.reset()  # So that each graph gets code for its own sizes.
        return torch.compile(Mask(layer))
    return PygMask(layer) if peer == "pyg" else Mask(layer)


def step_maker(peer: str, layer: Layer) -> Callable[[Graph], Step | None]:
    def make_step(graph: Graph) -> Step | None:
        if peer == "padded" and (layer.cell != "lstm" or layer.is_too_large_to_pad(graph)):
            return None
        forward = make_convolution(peer, layer)
        x, edges = torch.randn(graph.num_nodes, layer.units, requires_grad=True), Edges(layer, graph)
        return lambda: forward(x, edges).square().sum().backward()

    return make_step
