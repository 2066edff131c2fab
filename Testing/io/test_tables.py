import csv

import pytest

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.io.outputs import write_table
from BrainTumorSegLib.io.tables import read_case_table

EXPECTED = {"007": {"case": "007", "fold": "1", "note": "é, b"}, "b": {"case": "b", "fold": "2", "note": ""}}


@pytest.mark.parametrize(
    "text",
    [
        "case\tfold\tnote\n007\t1\té, b\nb\t2\t\n",
        '\ufeffcase,fold,note\r\n007,1,"é, b"\r\nb,2\r\n,,\r\n',
        "sep=;\rFolds, in short;;\r\rFold;Case ;Note;\r1; 007;é, b;\r2;b;;",
        '"case", "fold", "note"\n\n"007", "1", "é, b"\n"b", "2", ""\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    saved = text if encoding == "utf-8" else text.removeprefix("\ufeff")
    (tmp_path / "t.csv").write_bytes(saved.encode(encoding))
    assert read_case_table(tmp_path / "t.csv") == EXPECTED


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"name,fold\na,1", "no column named 'case'"),
        (b"case,fold\na,1\na,2", "Line 3 .* repeats the case a"),
        (b"case,fold\n,1", "Line 2 .* names no case"),
        (b"case,fold\na,1,5", "Line 2 .* more cells"),
        (b"case,fold,Fold\na,1,2", "two columns"),
        (b"case,fold\n", "lists no case"),
        (b'case,fold\na,"1\nb,2\n', "quot"),
        ("case,fold\né,1".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, data, cause):
    (tmp_path / "t.csv").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_case_table(tmp_path / "t.csv")


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    write_table(tmp_path / "t.csv", [{"case": "=1+1", "change": -0.5}, {"case": '脑,"b"', "note": "@x"}])
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as stream:
        assert list(csv.reader(stream)) == [["case", "change", "note"], ["'=1+1", "-0.5", ""], ['脑,"b"', "", "'@x"]]
    assert list(read_case_table(tmp_path / "t.csv")) == ["=1+1", '脑,"b"']
