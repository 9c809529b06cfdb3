from datetime import UTC, datetime
from pathlib import Path

import pytest

from whoagain.errors import InputError
from whoagain.formats.dates import parse_times

SOURCE = Path("calls.csv")
LOCAL = datetime(2024, 5, 31, 14, 15)

pytestmark = pytest.mark.filterwarnings("error")


def times(*cells, order=None):
    return list(parse_times(dict(enumerate(cells, 2)), SOURCE, order).values())


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-05-31 14:15", "2024-05-31T14:15:00.000", "2024/5/31 2:15 PM", "20240531-141500"),
        *("2024-05-31_14-15-00", "20240531141500", "31/05/2024 14:15", "31.05.24 14.15"),
        *("5/31/24, 2:15\u202fPM", "14:15 31-05-2024", "31-May-24 14:15", "45443.59375"),
        *("Friday, May 31st, 2024 at 2:15 p.m.", "45443,59375", "2024-05-31 14:15 IST"),
    ],
)
def test_local_times(cell):
    assert times(cell) == [LOCAL]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-05-31T14:15:00Z", "2024-05-31 16:15:00+02:00", "Fri, 31 May 2024 14:15:00 +0000"),
        *("1717164900", "1717164900000", "1717164900.0", "07:15:00 PDT 2024-05-31"),
        *("2024-05-31 14:15 UTC", "5/31/2024 6:15 AM PST", "20240531T141500Z"),
        "Fri May 31 2024 16:15:00 GMT+0200 (Central European Summer Time)",
    ],
)
def test_times_with_a_zone(cell):
    assert times(cell) == [LOCAL.replace(tzinfo=UTC)]


@pytest.mark.parametrize(
    "cell",
    [
        *("14:15", "2:15 PM", "May 31", "May 2024", "Friday", "soon", "7", "2024-02-30", "5/31"),
        *("1.71716E+09", "9" * 400, "2024-05-31 14:15 +99:00"),
    ],
)
def test_nothing_is_invented(cell):
    with pytest.raises(InputError, match="row 2"):
        times(cell)


def test_blank_cells_are_left_out():
    assert parse_times({2: "", 3: "NA", 4: "-", 5: "null", 6: str(LOCAL)}, SOURCE) == {6: LOCAL}


def test_one_row_decides_the_order_for_the_column():
    assert times("01/02/2024", "13/02/2024")[0] == datetime(2024, 2, 1)
    assert times("01/02/2024", "02/13/2024")[0] == datetime(2024, 1, 2)
    assert times("03/03/2024", "01.02.2024") == [datetime(2024, 3, 3), datetime(2024, 2, 1)]


def test_an_ambiguous_column_needs_the_option():
    with pytest.raises(InputError, match=r"row 3: '01/02/2024'.*--date-order dmy\|mdy"):
        times("03/03/2024", "01/02/2024")
    assert times("01/02/2024", order="mdy") == [datetime(2024, 1, 2)]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("13/02/2024", "02/13/2024"), "row 2.*day first.*row 3"),
        (("24/05/01", "24/05/02"), "year first"),
        (("2024-05-31 10:00Z", "2024-05-31 10:00+02", "2024-05-31 10:00"), "row 4.*no time zone"),
    ],
)
def test_a_doubtful_column_is_refused(cells, cause):
    with pytest.raises(InputError, match=cause):
        times(*cells)


def test_a_local_time_takes_the_only_zone_in_its_column(caplog):
    first, second = times("2024-05-31T13:15:00+02:00", str(LOCAL))
    assert (second - first).total_seconds() == 3600
    assert "row 3" in caplog.text
