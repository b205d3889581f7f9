"""The data sets that have a name. This module is plain data, so that listing them imports nothing heavy."""

import dataclasses
from collections.abc import Mapping


@dataclasses.dataclass(frozen=True)
class File:
    """A file of a public data set.

    Attributes:
        path: Where it lies under `TFGNN_AGG_DATA`, and in the download cache.
        url: Where it comes from. Its checksum, if known, is in `checksums.json`.
        member: Its name in the archive, if `url` is one.
    """

    path: str
    url: str
    member: str | None = None


@dataclasses.dataclass(frozen=True)
class PublicSet:
    """A public data set.

    Attributes:
        format: The key of its reader in `readers.public`, which gets the files in this order.
        credit: The people who made it.
        splits: Further names for splits, as percentages or as the name of a stored split.
    """

    format: str
    files: tuple[File, ...]
    credit: str
    splits: Mapping[str, str] = dataclasses.field(default_factory=dict)


def _plain(folder: str, url: str, *names: str) -> tuple[File, ...]:
    return tuple(File(f"{folder}/{name}", f"{url}/{name}") for name in names)


def _archived(folder: str, url: str, *names: str) -> tuple[File, ...]:
    return tuple(File(f"{folder}/{name}", url, name) for name in names)


def _planetoid(name: str, splits: Mapping[str, str] | None = None) -> PublicSet:
    names = [f"ind.{name}.{part}" for part in ("y", "tx", "ty", "allx", "ally", "graph", "test.index")]
    files = _plain("planetoid", "https://github.com/kimiyoung/planetoid/raw/master/data", *names)
    return PublicSet("planetoid", files, "Sen et al. 2008; splits by Yang, Cohen and Salakhutdinov 2016", splits or {})


def _tu(name: str, credit: str) -> PublicSet:
    names = [f"{name}_{part}.txt" for part in ("A", "graph_indicator", "graph_labels", "node_labels")]
    files = _archived(f"tu/{name}", f"https://www.chrsmrrs.com/graphkerneldatasets/{name}.zip", *names)
    return PublicSet("tu", files, f"{credit}; collected by Morris et al. 2020")


def _shchur(folder: str, name: str, credit: str, splits: Mapping[str, str] | None = None) -> PublicSet:
    files = _plain(folder, "https://github.com/shchur/gnn-benchmark/raw/master/data/npz", f"{name}.npz")
    return PublicSet("npz", files, f"{credit}; prepared by Shchur, Mumme, Bojchevski and Günnemann 2018", splits or {})


def _heterophilous(name: str) -> PublicSet:
    url = "https://github.com/yandex-research/heterophilous-graphs/raw/main/data"
    credit = "Platonov, Kuznedelev, Diskin, Babenko and Prokhorenkova 2023"
    return PublicSet("npz", _plain("heterophilous", url, f"{name}.npz"), credit)


PUBLIC = {
    "cora": _planetoid("cora"),
    "citeseer": _planetoid("citeseer", {"goat": "public"}),
    "pubmed": _planetoid("pubmed"),
    "cora-linqs": PublicSet(
        "linqs",
        _archived("cora_linqs", "https://linqs-data.soe.ucsc.edu/public/lbc/cora.tgz", "cora.content", "cora.cites"),
        "McCallum et al. 2000; Sen et al. 2008",
    ),
    "reddit": PublicSet(
        "reddit",
        _archived("reddit", "https://data.dgl.ai/dataset/reddit.zip", "reddit_data.npz", "reddit_graph.npz"),
        "Hamilton, Ying and Leskovec 2017",
    ),
    "disease": PublicSet(
        "disease",
        _plain(
            "disease_nc",
            "https://github.com/HazyResearch/hgcn/raw/master/data/disease_nc",
            *(f"disease_nc.{part}" for part in ("edges.csv", "feats.npz", "labels.npy")),
        ),
        "Chami, Ying, Ré and Leskovec 2019",
        {"goat": "30/10/60"},
    ),
    "lastfm-asia": PublicSet(
        "snap",
        _archived(
            "lastfm_asia",
            "https://snap.stanford.edu/data/lastfm_asia.zip",
            *(f"lastfm_asia_{part}" for part in ("target.csv", "edges.csv", "features.json")),
        ),
        "Rozemberczki and Sarkar 2020",
        {"goat": "60/20/20"},
    ),
    "computers": _shchur("amazon", "amazon_electronics_computers", "McAuley et al. 2015", {"goat": "70/10/20"}),
    "photo": _shchur("amazon", "amazon_electronics_photo", "McAuley et al. 2015", {"goat": "70/10/20"}),
    "cs": _shchur("coauthor", "ms_academic_cs", "Microsoft Academic Graph, KDD Cup 2016"),
    "physics": _shchur("coauthor", "ms_academic_phy", "Microsoft Academic Graph, KDD Cup 2016"),
    "minesweeper": _heterophilous("minesweeper"),
    "tolokers": _heterophilous("tolokers"),
    "mutag": _tu("MUTAG", "Debnath et al. 1991; Kriege and Mutzel 2012"),
    "proteins": _tu("PROTEINS", "Dobson and Doig 2003; Borgwardt et al. 2005"),
    "ptc-mr": _tu("PTC_MR", "Helma et al. 2001; Kriege and Mutzel 2012"),
    "ptc": PublicSet(
        "gin",
        _archived("gin/PTC", "https://raw.githubusercontent.com/weihua916/powerful-gnns/master/dataset.zip", "PTC.txt"),
        "Helma et al. 2001; prepared by Zhang et al. 2018 and Xu et al. 2019",
    ),
}

# The function in `generated`, and its arguments.
GENERATED: dict[str, tuple[str, tuple[float, ...]]] = {
    "top2-gap": ("top2_gap", ()),
    "feature-contrast": ("feature_contrast", ()),
    "top2-pooling": ("top2_pooling", ()),
    "betweenness-100": ("betweenness", (100, 0.09)),
    "betweenness-1000": ("betweenness", (1000, 0.01)),
    "effective-size-100": ("effective_size", (100, 0.09)),
    "effective-size-1000": ("effective_size", (1000, 0.01)),
}

NAMES = (*GENERATED, *PUBLIC)
