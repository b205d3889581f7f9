import base64
import dataclasses
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from tfgnn_agg.reports import Explanation, write_explanation
from tfgnn_agg.reports.drawings import LayerView, Node
from tfgnn_agg.reports.explanation import Edge, Removal

NAMES = ["me", "$5 to $x^$", "<b>x</b>", "東京\x01"]
ENDS = np.array([[1, 0], [2, 0], [3, 0]])
RANDOM = np.linspace(0.8, 0.9, 19)[:, None]


def explanation(**changes):
    found = Explanation(
        subject="Node me",
        model="goat",
        predicted="_<i>",
        label=None,
        num_edges=3,
        edges=[Edge(sender, 0, 1.0) for sender in (1, 2, 3)],
        nodes=[Node(name, "_<i>") for name in NAMES],
        center=0,
        layers=[],
        removal=Removal(0.9, [1], np.array([0.5]), RANDOM),
        path=None,
    )
    return dataclasses.replace(found, **changes)


@pytest.mark.parametrize(
    ("ranked", "words"),
    [
        ([0.5], "by 0.4, and as many random ones by 0.05. That is further than 19 of 19 random rankings, so the"),
        ([0.8], "further than 18 of 19 random rankings, which chance could do too"),
        ([0.9], "further than 0 of 19 random rankings, which chance could do too"),
        (None, "there is no ranking to test"),
    ],
)
def test_a_ranking_is_trusted_only_if_it_beats_chance(ranked, words):
    assert words in explanation(removal=Removal(0.9, [1], ranked and np.array(ranked), RANDOM)).verdict


def test_a_saturated_probability_proves_no_ranking():
    removal = Removal(1.0, [1], np.array([1 - 1e-9]), np.ones([19, 1]))
    assert explanation(removal=removal).verdict.endswith("by less than 0.001.")


@pytest.mark.filterwarnings("error::UserWarning")
def test_users_text_stays_text_in_the_pictures(tmp_path):
    layers = [
        LayerView("Mask", ENDS, mask=np.eye(3)),
        LayerView("GOAT", ENDS, weights=np.array([[0.25], [0.75], [0]]), order=np.array([[1], [0], [-1]])),
    ]
    write_explanation(explanation(layers=layers, path=tmp_path / "page.html"))
    page = (tmp_path / "page.html").read_text()
    assert "<b>x" not in page and "<i>" not in page
    assert re.findall("<td>(.*?)</td>", page) == ["2 · 0.25", "1 · 0.75", "not read"]
    pictures = [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall('base64,([^"]*)', page)]
    for picture in pictures[:2]:
        assert {"$5 to $x^$", "<b>x</b>", "東京 "} <= set(picture.itertext())
