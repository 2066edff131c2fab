import pytest

from BrainTumorSegLib.core.errors import InputError
from BrainTumorSegLib.io.dates import dates_in_name, read_date


@pytest.mark.parametrize(
    ("expected", "texts"),
    [
        ("2024-01-15", "15.01.2024|15/1/2024|1/15/2024|1/15/24|15-Jan-24|15 January 2024|Jan 15, 2024|15. 1. 2024"),
        ("2024-01-15", "20240115|15012024|01152024|15.01.2024 08:30|1/15/2024 8:30:00 PM|Mon 15/01/2024"),
        ("2024-06-03", "2024/06/03|2024.06.03|2024-06-03T23:30:00.5-05:00|2024-06-03 00:00:00|20240603T101500"),
        ("2024-03-01", "2024-3-1|1 Mar 2024|Friday, March 1, 2024"),
        ("2024-03-03", "03/03/2024"),
    ],
)
def test_a_date_with_one_reading_is_read(expected, texts):
    dates = {text: str(read_date(text).date()) for text in texts.split("|")}
    assert dates == dict.fromkeys(dates, expected)


@pytest.mark.parametrize(
    ("others", "expected"), [(["15.11.2023", "", "2024-01-01"], "2024-03-02"), (["11/15/2023 10:00"], "2024-02-03")]
)
def test_other_dates_settle_whether_the_day_comes_first(others, expected):
    for text in ("02.03.2024", "2/3/2024 10:30", "02032024", "2/3/24"):
        assert str(read_date(text, others).date()) == expected


@pytest.mark.parametrize(
    ("text", "others"),
    [
        ("02/03/2024", []),
        ("02/03/2024", ["2024-05-20", "04/04/2024"]),
        ("02/03/2024", ["15/11/2023", "11/15/2023"]),
        ("10:30 02/03/2024", []),
        ("15.01.24", []),
    ],
)
def test_a_date_with_two_readings_is_refused(text, others):
    with pytest.raises(InputError, match=r"could be 20.* or 20.*YYYY-MM-DD"):
        read_date(text, others)


@pytest.mark.parametrize("text", ["45321", "151123", "2024", "March 2024", "2024-03", "15.01.", "31.02.2024", "soon"])
def test_what_is_no_whole_date_is_refused(text):
    with pytest.raises(InputError, match="is not a date"):
        read_date(text)


def test_names_hold_dates_and_other_numbers_are_none():
    names = ["mri_15_11_2023", "ses-11152023", "p7_2023-11-15_post", "20231115", "15Nov2023"]
    assert {str(read_date(*dates_in_name(name)).date()) for name in names} == {"2023-11-15"}
    assert not any(map(dates_in_name, ["BraTS-GLI-00000-000", "Brats18_2013_2_1", "20231345", "120231115"]))
