import pytest

from tfgnn_agg.reports import Comparison, write_comparison_report
from tfgnn_agg.reports.estimates import Trial


def seeds(validation, test, count=3, epochs=7):
    return [Trial(validation, test + 0.002 * seed, [test] * 5, 1.5, epochs) for seed in range(count)]


def verdict(**trials):
    return Comparison("accuracy", {name.replace("_", "-"): runs for name, runs in trials.items()}, 50, None).verdict


@pytest.mark.parametrize(
    ("gcn", "start"),
    [
        (0.7, "goat beats the best baseline, gcn, by 0.100 ± 0.005 in test accuracy."),
        (0.9, "A baseline wins: gcn beats goat, by 0.100 ± 0.005"),
        (0.801, "No clear winner between goat and the best baseline, gcn: the gap of -0.001 ± 0.005"),
    ],
)
def test_the_verdict_says_who_wins(gcn, start):
    assert verdict(goat=seeds(0.8, 0.8), gcn=seeds(0.8, gcn))[0].startswith(start)


def test_test_scores_pick_no_one():
    found = verdict(mask=seeds(0.7, 0.99), goat=seeds(0.8, 0.6), gat=seeds(0.6, 0.1), gcn=seeds(0.7, 0.7))
    assert found[0].startswith("A baseline wins: gcn beats goat")


def test_controls_and_the_mlp_get_a_sentence_each():
    found = verdict(
        mask=seeds(0.8, 0.8),
        mask_constant=seeds(0.8, 0.8),
        goat=seeds(0.7, 0.7),
        goat_random=seeds(0.6, 0.6, epochs=50),
        mlp=seeds(0.9, 0.9),
    )
    assert [sentence.split(":")[0] for sentence in found] == [
        "A baseline wins",
        "Learning the mask makes no clear difference",
        "Sorting the neighbours helps",
        "The edges do not help",
        "These used all 50 epochs and might gain from more",
    ]


def test_one_seed_decides_nothing():
    assert "cannot be judged" in verdict(goat=seeds(0.9, 0.9, 1), gcn=seeds(0.1, 0.1, 1))[0]


def test_the_page_and_the_text_hold_the_table_and_the_verdict(tmp_path):
    trials = {"goat": seeds(0.9, 0.9), "gcn": seeds(0.5, 0.5)}
    comparison = Comparison("r2", trials, 50, tmp_path / "report.html", {"gin": "Its loss was not finite."})
    write_comparison_report(comparison, title="<i>mine</i>")
    page = comparison.path.read_text()
    assert "&lt;i&gt;mine" in page
    for text in page, str(comparison):
        assert "0.902 ± 0.005" in text
        assert "goat beats the best baseline" in text
        assert "gin is left out" in text
