"""What columns become. Above all, nothing that gives the answer away becomes a feature."""

import numpy as np
import pytest

from tfgnn_agg import InputError
from tfgnn_agg.data import summary
from tfgnn_agg.encoding import Categorical, Encoding

ROWS = 40
LABEL = ["cat", "dog"] * (ROWS // 2)
PARTS = ["Train"] * 20 + ["valid"] * 12 + ["TEST"] * 8


def feature_columns(data):
    return {name: form["columns"] for name, form in data.layout["node_sets"]["nodes"].items()}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("name", [f"Person {i}" for i in range(ROWS)]),
        ("customerId", [17 * i + 3 for i in range(ROWS)]),
        ("account_number", [17 * i + 3 for i in range(ROWS)]),
        ("position", range(ROWS)),
        ("card", [4_000_000_000_000 + i**3 for i in range(ROWS)]),
        ("nothing", [""] * ROWS),
        ("class_number", [7, 3] * (ROWS // 2)),
        ("species", ["felis", "canis"] * (ROWS // 2)),
        ("usage", PARTS),
        ("fold", [i % 5 for i in range(ROWS)]),
        ("is_test", [i >= 30 for i in range(ROWS)]),
    ],
)
def test_left_out_and_said_so(tables, name, values):
    data = tables.load_columns(x=np.linspace(0, 1, ROWS), label=LABEL, **{name: values})
    assert feature_columns(data) == {"features": ["x"]}
    assert any(note.startswith("Left out") and name in note for note in data.notes)


def test_kept_although_they_resemble_ids_or_splits(tables):
    data = tables.load_columns(
        population=[1000 + i**3 for i in range(ROWS)],
        price_index=np.linspace(1, 2, ROWS),
        created=[1_700_000_000 + i**3 for i in range(ROWS)],
        test=[i % 3 == 0 for i in range(ROWS)],
        country_id=[i % 3 for i in range(ROWS)],
        travel=["train", "train", "car", "bus", "train"] * 8,
        rooms=["1", "2", "3+", "1", "2"] * 8,
        label=LABEL,
    )
    assert feature_columns(data) == {
        "features": ["population", "price_index", "created", "test"],
        **{name: [name] for name in ("country_id", "travel", "rooms")},
    }


def test_a_copy_of_a_regression_target_is_left_out(tables):
    target = np.linspace(0, 1, ROWS)
    assert feature_columns(tables.load_columns(x=target**2, copy=target, label=target)) == {"features": ["x"]}


def test_a_copy_of_the_label_is_found_whatever_the_spellings(tables):
    data = tables.load_columns(x=np.linspace(0, 1, ROWS), number=[7, 3] * (ROWS // 2), label=["CAT", *LABEL[1:]])
    assert feature_columns(data) == {"features": ["x"]}


def test_columns_that_merely_decide_the_label_are_kept(tables):
    data = tables.load_columns(
        weight=[4 + i / 100 + 20 * (i % 2) for i in range(ROWS)],
        breed=["manx", "pug", "siamese", "collie"] * (ROWS // 4),
        label=LABEL,
    )
    assert feature_columns(data) == {"features": ["weight"], "breed": ["breed"]}


@pytest.mark.parametrize("names", [("x", "y"), ("class", "target")])
def test_the_label_is_not_guessed_where_it_could_be_another_column(tables, names):
    with pytest.raises(InputError, match="Name the column to predict"):
        tables.load_columns(**dict.fromkeys(names, np.linspace(0, 1, ROWS)))


def test_codes_that_pandas_wrote_as_floats_are_the_same_codes(tables):
    data = tables.load_columns(shop_id=["10.0", "2.0", "", "2.0", "10.0"] * 8, label=LABEL)
    assert data.node_sets["nodes"].features["shop_id"][:3].tolist() == ["10", "2", ""]
    for cell in ("10", "10.0"):
        new = tables.load(f"id,shop_id\na,{cell}\n", "a,a\n", like=data.layout)
        assert new.node_sets["nodes"].features["shop_id"].tolist() == ["10"]


def test_a_drawn_split_reads_no_split_column(tables):
    rows = "".join(f"n{i},{i % 3}.5,1,1,holdout,{LABEL[i]}\n" for i in range(ROWS))
    data = tables.load("id,random,train_mask,test_mask,split,label\n" + rows, "n0,n1\n", split="random")
    assert (len(data.split.train), feature_columns(data)) == (24, {"features": ["random"]})


def test_a_column_named_like_a_fold_is_that_split(tables):
    rows = "".join(f"n{i},{PARTS[i]},{LABEL[i]}\n" for i in range(ROWS))
    assert tables.load("id,fold_1,label\n" + rows, "n0,n1\n", split="fold-1").split.test.tolist() == [*range(32, 40)]


def test_feature_names_suit_a_serving_signature(tables):
    values = ["a", "a", "b", "b"] * 10
    data = tables.load_columns(**dict.fromkeys(["Home Town", "home/town", "source", "城市"], values), label=LABEL)
    assert list(feature_columns(data)) == ["home_town", "home_town_column", "source_column", "column_3"]


@pytest.mark.parametrize(
    "columns",
    [
        {"split": PARTS},
        {f"{part}_mask": [cell.lower().startswith(part) for cell in PARTS] for part in ("train", "val", "test")},
    ],
)
def test_a_split_in_the_table_is_the_default(tables, columns):
    split = tables.load_columns(label=LABEL, **columns).split
    assert [rows.tolist() for rows in split.parts.values()] == [[*range(20)], [*range(20, 32)], [*range(32, 40)]]


def test_a_missing_validation_part_comes_from_the_training_rows(tables):
    split = tables.load_columns(label=LABEL, split=["train"] * 20 + ["test"] * 20).split
    assert split.taken_from_train == ("validation",)
    assert sorted([*split.train, *split.validation]) == [*range(20)]
    assert (len(split.validation), split.test.tolist()) == (3, [*range(20, 40)])


def test_a_mistyped_part_is_refused(tables):
    with pytest.raises(InputError, match='line 3: "trian"'):
        tables.load_columns(label=LABEL, usage=["train", "trian", *PARTS[2:]])


@pytest.mark.parametrize(
    ("cells", "classes", "labels"),
    [
        (["True", "False", "TRUE", "", "True"], ("False", "True"), [1, 0, 1, -1, 1]),
        (["1", "-1", "1.0", "NA", "1"], ("-1", "1"), [1, 0, 1, -1, 1]),
        (["10", "9", "10", "9", "2"], ("2", "9", "10"), [2, 1, 2, 1, 0]),
        (["cat", "dog", "NA", "#N/A", "None"], ("cat", "dog", "None"), [0, 1, -1, -1, 2]),
        (["EU", "NA", "EU", "NA", ""], ("EU", "NA"), [0, 1, 0, 1, -1]),
        (["é1", "e\u03011", "é1", "b.", "B"], ("B", "b.", "é1"), [2, 2, 2, 1, 0]),
        (["=1+1", "<b>x</b>"] * 2 + [""], ("<b>x</b>", "=1+1"), [1, 0, 1, 0, -1]),
        (["0.5", "2", "", "1e1", "3"], (), [0.5, 2, np.nan, 10, 3]),
    ],
)
def test_labels_keep_their_spelling(tables, cells, classes, labels):
    data = tables.load_columns(label=cells * 4)
    assert data.task.class_names == classes
    np.testing.assert_array_equal(data.labels[:5], labels)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["yes", ""] * 20, 'a single class, "yes", in column "label" of nodes.csv'),
        ([""] * 40, "No row has a label"),
        (["a", "b", "", ""], "leaves no labelled row"),
        ([f"name {i}" for i in range(40)], "40 classes for 40"),
        ([*np.linspace(0, 1, 39), "high"], 'line 41: "high" is not a number'),
        ([*np.linspace(0, 1, 39), "inf"], "line 41: inf is infinite"),
    ],
)
def test_labels_that_cannot_be_learned(tables, cells, message):
    with pytest.raises(InputError, match=message):
        tables.load_columns(label=cells)


def test_a_property_of_each_graph_is_not_taken_for_its_label(tables):
    rows = "".join(f"{g},{g}-{atom},{g**2 + 0.5},{g + 0.5},{g + 0.5}\n" for g in range(20) for atom in range(3))
    data = tables.load("g,id,mass,copy,y\n" + rows, "source,target,y\n0-0,0-1,0.5\n", graph_id="g")
    assert feature_columns(data) == {"features": ["mass"]}
    assert data.layout["edge_sets"] == {"edges": {}}


def test_categories_spelled_in_two_ways_or_new_to_a_model_are_pointed_out(tables):
    data = tables.load(tables.nodes.replace("720.5,Paris", "720.5,PARIS"))
    assert '"PARIS" and "Paris" are two values' in data.summary()
    encoding = Encoding({"nodes": (Categorical("city", ("Köln", "Paris", "Paris, TX")),)})
    assert list(summary.unknown_categories(data, encoding)) == [
        '1 of the 7 values of "city", such as "PARIS", are unknown to the model, and read as blank.'
    ]
