import pytest

from footfall.drivers.card_number import normalise_card_number, split_card_number
from footfall.drivers.errors import InputError


@pytest.mark.parametrize(
    ("text", "expected_parts"),
    [
        (" 0040001\r", (None, 40001)),
        ("0X9c41", (None, 40001)),
        ("0042-040001", (42, 40001)),
        ("42 / 40001", (42, 40001)),
        ("0:0", (0, 0)),
    ],
)
def test_spellings_have_one_canonical_form(text, expected_parts):
    card_number = normalise_card_number(text)
    assert split_card_number(card_number) == expected_parts
    assert normalise_card_number(card_number) == card_number


@pytest.mark.parametrize(
    "text", ["", "-777", "7.77E+4", "77,777", "777A", "77777:1", "7:7:7", "7" * 40, "٧٧"]
)
def test_invalid_number_is_rejected_without_being_quoted(text):
    with pytest.raises(InputError, match="card number") as error:
        normalise_card_number(text)
    assert "7" not in str(error.value)
