"""Searching, names, and changes that are refused because the reviewer saw something else."""

import pytest

from whoagain.formats.phones import parse_numbers, spellings


@pytest.mark.parametrize(
    "ways",
    [
        ["+1 212 555 0106", "1-212-555-0106", "(212) 555-0106", "tel:+12125550106"],
        ["+44 113 496 0101", "0113 496 0101", "0044 113 4960101", "+44 (0)113 496 0101"],
    ],
)
def test_a_number_is_found_however_it_was_stored_and_typed(ways):
    for way in ways:
        (stored,) = parse_numbers({1: way}, "calls.csv").values()
        for typed in ways:
            assert any(each in stored for each in spellings(typed))
            assert not any(each in stored[:-1] + "9" for each in spellings(typed))
