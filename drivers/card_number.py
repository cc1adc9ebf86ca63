"""Card numbers in their canonical form: "40001", or "42:40001" with a facility code.

A card number is a secret, so no error message quotes one.
"""

import re

from footfall.drivers.errors import InputError

MAX_NUMBER_BITS = 128
MAX_FACILITY_CODE = 65_535
_CARD_NUMBER = re.compile(
    r"(?:(\d{1,10}) *[:/-] *)?(?:(\d{1,60})|0x([\da-f]{1,60}))", re.ASCII | re.IGNORECASE
)


def normalise_card_number(text: str) -> str:
    """Return the canonical form of a number such as "0040001", "0x9C41", "42-40001" or "42/40001".

    Raises:
        InputError: `text` is no card number, or a part of it is out of range.
    """
    if match := _CARD_NUMBER.fullmatch(text.strip()):
        facility_digits, decimal_digits, hex_digits = match.groups()
        number = int(decimal_digits) if decimal_digits else int(hex_digits, 16)
        facility_code = int(facility_digits) if facility_digits else None
        if number.bit_length() <= MAX_NUMBER_BITS and (facility_code or 0) <= MAX_FACILITY_CODE:
            return format_card_number(number, facility_code)
    raise InputError(
        f"a card number must be an integer of at most {MAX_NUMBER_BITS} bits, optionally after a facility "
        f"code of at most {MAX_FACILITY_CODE}. Write it like 12345, 42:12345 or 0x3039."
    )


def format_card_number(number: int, facility_code: int | None = None) -> str:
    return str(number) if facility_code is None else f"{facility_code}:{number}"


def split_card_number(card_number: str) -> tuple[int | None, int]:
    """Return the facility code, or None, and the number of a canonical card number."""
    facility_digits, _, digits = card_number.rpartition(":")
    return int(facility_digits) if facility_digits else None, int(digits)


def is_same_card(first_number: str, second_number: str) -> bool:
    """Return whether two canonical numbers of one holder are equal, but for an omitted facility code."""
    first_code, first = split_card_number(first_number)
    second_code, second = split_card_number(second_number)
    return first == second and (first_code == second_code or None in (first_code, second_code))
