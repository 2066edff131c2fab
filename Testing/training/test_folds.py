import pytest

from BrainTumorSegLib.training.cross_validation import summary
from BrainTumorSegLib.training.folds import Folds


@pytest.mark.parametrize(("count", "sizes"), [("2", [4, 3]), ("3", [3, 2, 2]), ("12", [1] * 7)])
def test_a_number_of_folds_tests_every_case_once_and_trains_on_the_rest(count, sizes):
    splits = list(Folds.from_argument(count, list("abcdefg")).splits())
    assert [len(testing) for *_, testing in splits] == sizes
    assert sorted(number for *_, testing in splits for number in testing) == list(range(7))
    assert all(sorted(training + testing) == list(range(7)) for _, training, testing in splits)


def test_a_table_is_matched_by_name_and_may_list_other_cases(tmp_path):
    (tmp_path / "folds.csv").write_text("case,grade,fold\nc,,1.0\nz,low,3\nb,high,2\na,low,1\n")
    folds = Folds.from_argument(str(tmp_path / "folds.csv"), list("abc"))
    assert folds.rows == [{"fold": "1", "grade": "low"}, {"fold": "2", "grade": "high"}, {"fold": "1"}]
    assert list(folds.splits()) == [("1", [1], [0, 2]), ("2", [0, 2], [1])]


def test_the_summary_averages_each_group_and_leaves_out_regions_that_were_not_told():
    scores = [("t2", "low", 0.1), ("t2", "high", 0.6), ("t2", "high", 0.8), ("flair", "low", 0.9)]
    rows = [{"sequences": subset, "grade": grade, "whole_dice": dice} for subset, grade, dice in scores]
    assert [line.split(" | ")[:4] for line in summary(rows).splitlines()[2:]] == [
        ["| t2", "3", "0.500 / - / -", "0.600 / - / -"],
        ["| t2, grade high", "2", "0.700 / - / -", "0.700 / - / -"],
        ["| t2, grade low", "1", "0.100 / - / -", "0.100 / - / -"],
        ["| flair", "1", "0.900 / - / -", "0.900 / - / -"],
    ]


def test_names_folds_and_grades_mean_the_same_however_they_were_typed(tmp_path):
    rows = ["case;fold;grade", "Mu\u0308ller\xa02;1;HGG", "b;1,0;hgg", "c;1.00E+00;HGG.", "d;\uff12;LGG"]
    (tmp_path / "folds.csv").write_text("\n".join(rows), encoding="utf-8")
    folds = Folds.from_argument(str(tmp_path / "folds.csv"), ["Müller 2", "b", "c", "d"])
    assert folds.rows == [{"fold": "1", "grade": "HGG"}] * 3 + [{"fold": "2", "grade": "LGG"}]
