"""A node table and an edge table."""

import dataclasses
import functools
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfgnn_agg.data import limits
from tfgnn_agg.data.assembly import undirected_edges
from tfgnn_agg.data.layout import Layout
from tfgnn_agg.data.raw import EDGES, NODES, WORDS, NodeSet, RawData
from tfgnn_agg.data.readers import columns, feature_map, numerals, split_columns, table_files
from tfgnn_agg.data.readers.table import Table, is_unnamed, plain_name
from tfgnn_agg.data.source import Source
from tfgnn_agg.data.summary import listing
from tfgnn_agg.errors import InputError

_NODE_ROLES = ("label", "graph_id", "id")
_ID_NAMES = ("id", "node_id", "nodeid", "node")
_LABEL_NAMES = ("label", "target", "class")
_END_NAMES = (
    ("#source", "#target"),
    *(
        (f"{a}{suffix}", f"{b}{suffix}")
        for a, b in (("source", "target"), ("src", "dst"), ("from", "to"))
        for suffix in ("", "_id")
    ),
    *((f"{stem}1", f"{stem}2") for stem in ("id_", "id", "node_", "node")),
    ("u", "v"),
)
_NOT_ENDS = ("id", "edge_id", "index", "weight")


def read(source: Source, like: Layout | None) -> RawData:
    assert source.nodes and source.edges
    remembered = [like["roles"].get(role) for role in _NODE_ROLES] if like else []
    names = [source.id, source.label, source.graph_id, *remembered, *_ID_NAMES, "label"]
    known = {plain_name(name) for name in names if name and not numerals.is_number(name)}
    nodes = table_files.read(source.nodes, functools.partial(_is_node_header, known))
    roles = _find_roles(nodes, source, like)
    edges = table_files.read(source.edges, functools.partial(_is_edge_header, nodes.strings(roles["id"])))
    return join(_without_totals(nodes, edges, roles["id"]), edges, roles, source, like)


def join(nodes: Table, edges: Table, roles: dict[str, str], source: Source, like: Layout | None) -> RawData:
    """Returns the graphs that two tables describe. `roles` names the columns for "id", "label" and "graph_id"."""
    limits.check(len(nodes), limits.MAX_NODES, f"nodes in {nodes.name}")
    limits.check(len(edges), limits.MAX_EDGES, f"edges in {edges.name}")
    if not len(nodes):
        raise InputError(f"{nodes.name} has no rows below its header.")
    graph_column = edges.find(roles["graph_id"]) if "graph_id" in roles else None
    named_ends = _named_ends(edges, like)
    end_names = named_ends or _guess_ends(edges, nodes, roles["id"], graph_column)
    ends = _find_nodes(nodes, edges, roles, end_names, graph_column, source.drop_unknown_edges)
    end_columns = {*end_names, graph_column or ""}
    labels = node_labels = columns.read_labels(nodes, roles["label"]) if "label" in roles else None
    parts, split_names = split_columns.read(nodes, source.split, labels)
    notes = [] if like else columns.left_out(nodes, "a split", sorted(split_names))

    graph_ids, graph = None, np.zeros(len(nodes), np.int32)
    if "graph_id" in roles:
        encoded = _filled(nodes, roles["graph_id"]).combine_chunks().dictionary_encode()
        graph_ids, graph = encoded.dictionary.to_numpy(zero_copy_only=False), encoded.indices.to_numpy()
        if labels:
            labels = labels.take(_row_of_each_graph(nodes, roles["label"], graph, labels.text, ""))
        for name, part in parts.items():
            parts[name] = part[_row_of_each_graph(nodes, name, graph, part, split_columns.UNASSIGNED)]

    wanted = like["node_sets"].get(NODES) if like else None
    is_label = columns.label_detector(node_labels, labels) if node_labels and labels else None
    skip = {*roles.values(), *split_names}
    features, names = _features(nodes, skip, wanted, notes, is_label, words=not source.features)
    ids = nodes.text(roles["id"])
    if source.features:
        features[WORDS] = feature_map.read(source.features, ids, (wanted or {}).get(WORDS, {}).get("width"), notes)
    elif wanted and WORDS in wanted and not wanted[WORDS]["columns"]:
        raise InputError("The model was trained with --features. Pass that file for the new nodes too.")
    order = np.argsort(graph, kind="stable")
    features = {name: values[order] for name, values in features.items()}
    node_set = NodeSet(sizes=np.bincount(graph), ids=ids[order], features=features, columns=names)

    answers = {edges.find(name) for name in skip - {roles["id"]} if edges.has_header}
    repeated = [column for column in edges.columns if column in answers - end_columns]
    notes += [] if like else columns.left_out(edges, "named like the label or the split", repeated)
    features, names = _features(edges, {*end_columns, *repeated}, like["edge_sets"].get(EDGES) if like else None, notes)
    if not (known := (ends >= 0).all(0)).all():
        notes.append(f"Dropped {np.count_nonzero(~known):,} edges to nodes that are not in {nodes.name}.")
        ends, features = ends[:, known], {name: values[known] for name, values in features.items()}
    first, second = np.argsort(order).astype(np.int32)[ends]
    return RawData(
        node_sets={NODES: node_set},
        edge_sets={EDGES: undirected_edges(node_set, first, second, features, names)},
        labels=labels,
        graph_ids=graph_ids,
        splits={name: split_columns.as_rows(part) for name, part in parts.items()},
        roles=roles if named_ends else roles | {"source": end_names[0], "target": end_names[1]},
        notes=tuple(notes),
    )


def _is_node_header(known: Collection[str], first: list[str], below: list[list[str]]) -> bool:
    """A first row is data if more of its cells are like those below them than are words above numbers."""
    if any(plain_name(cell) in known for cell in first):
        return True
    votes = []  # 1 for data, -1 for a header.
    for cell, *others in zip(first, *below[:20], strict=False):
        values = {other for other in others if other.lower() not in numerals.MISSING}
        if values and all(map(numerals.is_number, values)) and cell.lower() not in numerals.MISSING:
            votes.append(1 if numerals.is_number(cell) else -1)
        else:
            votes.append(int(cell in values or (bool(values) and not cell)))  # A header has no gaps.
    return not first[0] or votes[0] < 0 or sum(votes) <= 0


def _is_edge_header(ids: pa.ChunkedArray, first: list[str], below: list[list[str]]) -> bool:
    names = set(map(plain_name, first))
    if any(names.issuperset(pair) for pair in _END_NAMES) or not first[0]:
        return True
    return not (all(map(numerals.is_number, first[:2])) or pc.any(pc.is_in(ids, pa.array(first[:2]))).as_py())


def _without_totals(nodes: Table, edges: Table, id_column: str) -> Table:
    """Drops a spreadsheet's last row of sums, unless an edge shows it to be a node."""
    last = nodes.strings(id_column)[-1].as_py() if len(nodes) else ""
    if last.lower().rstrip(":") not in ("total", "totals", "grand total", "sum") or any(
        pc.index(edges.strings(column), last).as_py() >= 0 for column in edges.columns
    ):
        return nodes
    return dataclasses.replace(nodes, columns={name: values[:-1] for name, values in nodes.columns.items()})


def _find_roles(nodes: Table, source: Source, like: Layout | None) -> dict[str, str]:
    roles = {}
    forms = like["node_sets"].get(NODES, {}).values() if like else ()
    features = {nodes.find(name) for form in forms for name in form["columns"]}
    for role in _NODE_ROLES:
        given, remembered = getattr(source, role), like["roles"].get(role) if like else None
        # New files are read by name alone: without its labels, a file's last column is another one.
        found = [given and (nodes.find if like else nodes.choose)(given), remembered and nodes.find(remembered)]
        if column := next((column for column in found if column and column not in features), None):
            roles[role] = column
        elif (given and not like) or (role == "graph_id" and remembered):
            raise nodes.lacks(given or str(remembered), f"for --{role.replace('_', '-')}")
    if "label" not in roles and not like:
        roles["label"] = _default_label(nodes)
    if "id" not in roles:
        free = [column for column in nodes.columns if column not in roles.values() and column not in features]
        if not free:
            raise nodes.lacks(like["roles"].get("id", "id") if like else "id", "of node ids")
        roles["id"] = nodes.find_any(_ID_NAMES) or _first_distinct(nodes, free)
    if len(set(roles.values())) < len(roles):
        raise InputError(f"--id, --label and --graph-id must be different columns, not {', '.join(roles.values())}.")
    return roles


def _default_label(nodes: Table) -> str:
    if not nodes.has_header:
        return list(nodes.columns)[-1]
    found = list(filter(None, map(nodes.find, _LABEL_NAMES)))
    if not found and not nodes.find("x"):  # Beside an x, a y may be a coordinate.
        found = list(filter(None, [nodes.find("y")]))
    if len(found) != 1:
        raise InputError(f"Name the column to predict with --label: one of {listing(list(nodes.columns), 12)}.")
    return found[0]


def _first_distinct(nodes: Table, free: list[str]) -> str:
    """Returns the first column, or the second if the first is an exported index and the second could be ids."""
    if len(free) > 1 and is_unnamed(free[0]):
        cells = nodes.strings(free[1])
        if len(cells.unique()) == len(cells) and not pc.any(pc.match_substring_regex(cells, r"^-?\d*[.,]\d+$")).as_py():
            return free[1]
    return free[0]


def _features(
    table: Table,
    skip: Collection[str],
    wanted: Layout | None,
    notes: list[str],
    is_label: columns.LabelDetector | None = None,
    words: bool = False,
) -> columns.Features:
    # A model that was trained on a matrix knows no column names, so the columns are then taken in order.
    if wanted is not None and all(form["columns"] or name == WORDS for name, form in wanted.items()):
        return columns.read_like(table, wanted)
    return columns.pack(columns.screen(table, skip, is_label, notes), words=words)


def _filled(table: Table, column: str) -> pa.ChunkedArray:
    cells = table.strings(column)
    if (row := pc.index(cells, "").as_py()) >= 0:
        raise InputError(f'{table.where(row)}: column "{column}" is blank. Fill it in, or remove the row.')
    return cells


def _row_of_each_graph(nodes: Table, column: str, graph: np.ndarray, values: np.ndarray, blank: object) -> np.ndarray:
    """Returns for each graph a row that has its value, if any has. A graph's filled rows must agree."""
    filled = values != blank
    order = np.lexsort((~filled, graph))
    rows = order[np.searchsorted(graph[order], np.arange(graph.max() + 1))]
    differs = filled & (values != values[rows][graph])
    if differs.any():
        row = differs.argmax()
        raise InputError(
            f'{nodes.where(row)}: "{column}" differs from {nodes.place(rows[graph[row]])}, in the same graph. '
            "With --graph-id a graph has one value; leave the option out to predict nodes."
        )
    return rows


def _find_nodes(
    nodes: Table, edges: Table, roles: dict[str, str], names: list[str], graph_column: str | None, drop_unknown: bool
) -> np.ndarray:
    """Returns `[2, edges]` rows of the node table, -1 for an unknown node. `names` are the columns of the ends."""
    ids = _filled(nodes, roles["id"])
    ends = [edges.strings(name) if drop_unknown else _filled(edges, name) for name in names]
    keys = [ids, *ends]
    if graph_column:  # Then ids need to be distinct only within a graph.
        graphs = [nodes.strings(roles["graph_id"]), *[edges.strings(graph_column)] * 2]
        keys = [pc.binary_join_element_wise(graph, key, "\0") for graph, key in zip(graphs, keys, strict=True)]
    # One call, so that the ids are hashed once.
    stacked = pa.chunked_array([chunk for key in keys for chunk in key.chunks], pa.string())
    rows = pc.index_in(stacked, keys[0]).fill_null(-1).to_numpy()
    own, rows = rows[: len(ids)], rows[len(ids) :].reshape(2, -1)
    if (repeated := own != np.arange(len(ids))).any():
        row = int(repeated.argmax())
        fix = f', or add "{roles["graph_id"]}" to {edges.name}' if "graph_id" in roles and not graph_column else ""
        raise InputError(
            f'{nodes.where(row)}: the id "{ids[row]}" in column "{roles["id"]}" repeats {nodes.place(own[row])} '
            f"({repeated.sum():,} such rows). Keep one row for each node, or name the id column with --id{fix}."
        )
    unknown = (rows < 0).any(0)
    if unknown.any() and (not drop_unknown or unknown.all()):
        row = int(unknown.argmax())
        end = int(rows[:, row].argmin())
        fix = "Add the nodes, or pass --drop-unknown-edges."
        if unknown.all():
            fix = f'Ids are compared as typed, and its first is "{ids[0]}". Write them alike, or name another --id.'
        raise InputError(
            f'{edges.where(row)}: {("source", "target")[end]} "{ends[end][row]}" is not in the id column '
            f'"{roles["id"]}" of {nodes.name} ({unknown.sum():,} such edges). {fix}'
        )
    return rows


def _named_ends(edges: Table, like: Layout | None) -> list[str] | None:
    """Returns the source and target columns, if they have the names that they had in training, or usual ones."""
    remembered = [(like["roles"]["source"], like["roles"]["target"])] if like and "source" in like["roles"] else []
    for pair in (*remembered, *_END_NAMES):
        if len(found := list(filter(None, map(edges.find, pair)))) == 2:
            return found
    return None


def _guess_ends(edges: Table, nodes: Table, id_column: str, graph_column: str | None) -> list[str]:
    """Returns the first two columns that hold node ids."""
    ids = nodes.strings(id_column)
    free = [c for c in edges.columns if c != graph_column and not is_unnamed(c) and plain_name(c) not in _NOT_ENDS]
    if len(free) > 2 and len(edges):
        with_ids = [c for c in free if pc.mean(pc.is_in(edges.strings(c)[:1000], ids).cast(pa.int8())).as_py() > 0.5]
        # Where ids are numbers, years and ratings pass for them too, but take fewer values than the ends do.
        spread = [len(edges.strings(c).unique()) for c in with_ids] if len(with_ids) > 2 and edges.has_header else []
        leading = with_ids[:2] == free[:2] and (not spread or min(spread[:2]) >= max(spread[2:]))
        free = with_ids if len(with_ids) == 2 or leading else []
    if len(free) < 2:
        raise InputError(
            f"Cannot tell which two columns of {edges.name} hold node ids: it has {listing(list(edges.columns))}. "
            f'Name them "source" and "target", or pass --id if "{id_column}" is not the id column of {nodes.name}.'
        )
    return free[:2]
