import dataclasses

import pytest

from tfgnn_agg.data import downloads, load

NODES = """\
id,age,income,city,label
007,31,1200.5,Köln,stay
NA,45,980.25,Paris,churn
1e5,,15000.75,Köln,stay
P-4,28,2100.5,"Paris, TX",churn
P-5,52,-300.5,Paris,
P-6,39,4100.25,Köln,stay
P-7,61,720.5,Paris,churn
"""
EDGES = "source,target\n007,NA\nNA,1e5\n1e5,P-4\nP-5,007\nP-6,P-7\n"


@dataclasses.dataclass
class Tables:
    """Writes two tables and loads them."""

    folder: object
    nodes = NODES
    edges = EDGES

    def load(self, nodes=NODES, edges=EDGES, **options):
        for name, text in (("nodes.csv", nodes), ("edges.csv", edges)):
            (self.folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return load(nodes=self.folder / "nodes.csv", edges=self.folder / "edges.csv", **options)

    def load_columns(self, **columns):
        """Loads a path graph whose node table has these columns beside its ids."""
        rows = list(zip(*columns.values(), strict=True))
        lines = [",".join(map(str, [f"n{i}", *row])) for i, row in enumerate(rows)]
        edges = "".join(f"n{i},n{i + 1}\n" for i in range(len(rows) - 1))
        return self.load("\n".join([",".join(["id", *columns]), *lines]), edges)


@pytest.fixture
def tables(tmp_path):
    return Tables(tmp_path)


@pytest.fixture(autouse=True)
def only_loopback_downloads(monkeypatch, tmp_path):
    """Gives each test an empty download cache, and fails one that would download from anywhere else."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    download = downloads._download

    def guarded(url, *arguments):
        assert url.startswith("http://127.0.0.1:"), url
        return download(url, *arguments)

    monkeypatch.setattr(downloads, "_download", guarded)
