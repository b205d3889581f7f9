"""Times `load` on generated files, each in a fresh process, and records its peak memory.

python -m pipelines.benchmarks.readers --edges 1000000,10000000
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from absl import app, flags

import tfgnn_agg
from pipelines.benchmarks.processes import in_new_process, peak_gigabytes

CASES = ("csv", "csv-text-ids", "csv-edge-weights", "parquet", "npz")
_EDGES = flags.DEFINE_list("edges", ["1000000", "10000000"], "Numbers of listed edges. There is a node for every ten.")
_CASES = flags.DEFINE_list("cases", list(CASES), "The files to read.")


def write(case: str, edges: int, folder: Path) -> dict[str, Path]:
    """Writes a random graph with four numeric features and five classes. Returns the options that load it."""
    rng, count = np.random.default_rng(0), edges // 10
    features, labels = rng.standard_normal((4, count)).round(4), rng.integers(5, size=count)
    ends = rng.integers(count, size=(2, edges))
    if case == "npz":
        np.savez(folder / "graph.npz", edges=ends.T, node_features=features.T, node_labels=labels)
        return {"data": folder / "graph.npz"}
    ids = pa.array(range(count))
    if case == "csv-text-ids":
        ids = pc.binary_join_element_wise("user", ids.cast(pa.string()), "-")
    tables = {
        "nodes": {"id": ids, **{f"x{i}": column for i, column in enumerate(features)}, "label": labels},
        "edges": {"source": ids.take(ends[0]), "target": ids.take(ends[1])},
    }
    if case == "csv-edge-weights":
        tables["edges"]["weight"] = rng.random(edges).round(4)
    suffix, save = (".parquet", pyarrow.parquet.write_table) if case == "parquet" else (".csv", pyarrow.csv.write_csv)
    for name, columns in tables.items():
        save(pa.table(columns), folder / f"{name}{suffix}")
    return {name: folder / f"{name}{suffix}" for name in tables}


def read(options: dict[str, Path]) -> tuple[float, float]:
    """Returns the seconds to load and summarise, imports included, and the process's peak memory in GB."""
    start = time.perf_counter()
    tfgnn_agg.load(**options).summary()
    return time.perf_counter() - start, peak_gigabytes()


def main(_: list[str]) -> None:
    print("| Files | Edges | Seconds | Peak GB |\n|---|---|---|---|")
    for case in _CASES.value:
        for edges in map(int, _EDGES.value):
            with tempfile.TemporaryDirectory() as folder:
                seconds, peak = in_new_process(read, in_new_process(write, case, edges, Path(folder)))
            print(f"| {case} | {edges:,} | {seconds:.1f} | {peak:.2f} |", flush=True)


if __name__ == "__main__":
    app.run(main)
