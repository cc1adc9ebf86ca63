"""Conversion between card numbers and the bit strings of readers and panels.

Decoding is lossless: it accepts only a bit string that encoding reproduces exactly. No error message contains
a card number.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from footfall.drivers.card_number import format_card_number, split_card_number
from footfall.drivers.errors import InputError


class CardFormatError(InputError):
    """A card does not fit the configured format."""


class ParityBit(NamedTuple):
    bit_index: int
    covered_indices: Sequence[int]
    is_odd: bool


@dataclass(frozen=True)
class BitFormat:
    """A facility code and then a number, most significant bit first, in the bits that hold no parity."""

    name: str
    bit_count: int
    facility_bit_count: int = 0
    parity_bits: tuple[ParityBit, ...] = ()
    """In the order of calculation, because one may cover another. Index 0 is transmitted first."""

    def encode_card(self, card_number: str, default_facility_code: int | None = None) -> bytes:
        """Return the card's bits, padded with zeros on the right to whole bytes."""
        facility_code, number = split_card_number(card_number)
        if facility_code is None:
            facility_code = default_facility_code
        if facility_code is None and self.facility_bit_count:
            raise CardFormatError(
                f"A card number has no facility code, which {self.name} needs. Set `cards.facility_code`."
            )
        data_indices = self._list_data_indices()
        number_bit_count = len(data_indices) - self.facility_bit_count
        if number >> number_bit_count or (facility_code or 0) >> self.facility_bit_count:
            raise CardFormatError(
                f"A card number does not fit {self.name}, which has {self.facility_bit_count} bits for the "
                f"facility code and {number_bit_count} for the number. Check it and `cards.format`."
            )
        value = (facility_code or 0) << number_bit_count | number
        bits = dict(zip(data_indices, f"{value:0{len(data_indices)}b}", strict=True))
        for parity in self.parity_bits:
            one_count = sum(bits[index] == "1" for index in parity.covered_indices)
            bits[parity.bit_index] = str((one_count + parity.is_odd) % 2)
        bit_string = "".join(bits[index] for index in range(self.bit_count))
        return (int(bit_string, 2) << -self.bit_count % 8).to_bytes((self.bit_count + 7) // 8)

    def decode_card(self, data: bytes, bit_count: int) -> str:
        """Return the card number in the first `bit_count` bits of `data`, or raise CardFormatError."""
        bit_string = _unpack_bits(data, bit_count)
        if card_number := self._parse_bits(bit_string):
            return card_number
        cause = "fails the parity check of" if bit_count == self.bit_count else "does not fit"
        names = [f'"{name}"' for name, other in WIEGAND_FORMATS.items() if other._parse_bits(bit_string)]
        choice = " or ".join(names) or f'"raw", with `bit_count` = {bit_count}'
        raise CardFormatError(
            f"A card of {bit_count} bits {cause} {self.name}. If it is one of the site's, set `cards.format` "
            f"to {choice}."
        )

    def _parse_bits(self, bit_string: str) -> str | None:
        if len(bit_string) != self.bit_count:
            return None
        data_bits = "".join(bit_string[index] for index in self._list_data_indices())
        facility_bits, number_bits = (
            data_bits[: self.facility_bit_count],
            data_bits[self.facility_bit_count :],
        )
        card_number = format_card_number(
            int(number_bits, 2), int(facility_bits, 2) if facility_bits else None
        )
        is_valid = _unpack_bits(self.encode_card(card_number), self.bit_count) == bit_string
        return card_number if is_valid else None

    def _list_data_indices(self) -> list[int]:
        return sorted(set(range(self.bit_count)) - {parity.bit_index for parity in self.parity_bits})


def _unpack_bits(data: bytes, bit_count: int) -> str:
    return "".join(f"{byte:08b}" for byte in data)[:bit_count]


def _create_split_parity_format(name: str, bit_count: int, facility_bit_count: int) -> BitFormat:
    """Return a format with even parity over the first half of the data, and odd parity over the second."""
    parity_bits = (
        ParityBit(0, range(1, (bit_count + 1) // 2), is_odd=False),
        ParityBit(bit_count - 1, range(bit_count // 2, bit_count - 1), is_odd=True),
    )
    return BitFormat(name, bit_count, facility_bit_count, parity_bits)


_CORPORATE_1000_PARITY_BITS = (
    ParityBit(1, [index for index in range(2, 34) if index % 3 != 1], is_odd=False),
    ParityBit(34, [index for index in range(1, 33) if index % 3 != 0], is_odd=True),
    ParityBit(0, range(1, 35), is_odd=True),
)
WIEGAND_FORMATS = {
    bit_format.name: bit_format
    for bit_format in (
        _create_split_parity_format("wiegand26", 26, 8),  # H10301
        _create_split_parity_format("wiegand34", 34, 16),  # H10306
        BitFormat("wiegand35", 35, 12, _CORPORATE_1000_PARITY_BITS),
        _create_split_parity_format("wiegand37", 37, 16),  # H10304
        _create_split_parity_format("h10302", 37, 0),
    )
}
