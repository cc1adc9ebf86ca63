import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.drivers.cards.bit_formats import WIEGAND_FORMATS, BitFormat, CardFormatError

RAW_FORMAT = BitFormat("raw", 48)
# The position of the facility code, and each parity bit with the bits that it covers, as masks with the
# expected parity. The last bit transmitted is bit 0.
LAYOUTS = {
    "wiegand26": (17, {0x3FFE000: 0, 0x1FFF: 1}),
    "wiegand34": (17, {0x3FFFE0000: 0, 0x1FFFF: 1}),
    "wiegand35": (21, {0x3B6DB6DB6: 0, 0x36DB6DB6D: 1, 0x7FFFFFFFF: 1}),
    "wiegand37": (20, {0x1FFFFC0000: 0, 0x7FFFF: 1}),
    "h10302": (36, {0x1FFFFC0000: 0, 0x7FFFF: 1}),
}


def test_standard_26_bit_card():
    data = WIEGAND_FORMATS["wiegand26"].encode_card("1", default_facility_code=1)
    assert f"{int.from_bytes(data):032b}" == "1" + "00000001" + "0000000000000001" + "0" + "000000"


@pytest.mark.parametrize("name", WIEGAND_FORMATS)
@given(source=st.data())
def test_fields_and_parity_follow_the_layout(name, source):
    bit_format, (facility_shift, parity_by_mask) = WIEGAND_FORMATS[name], LAYOUTS[name]
    facility_code = source.draw(st.integers(0, 2**bit_format.facility_bit_count - 1))
    number = source.draw(st.integers(0, 2 ** (facility_shift - 1) - 1))
    card_number = f"{facility_code}:{number}" if bit_format.facility_bit_count else str(number)
    data = bit_format.encode_card(card_number)
    value = int.from_bytes(data) >> -bit_format.bit_count % 8
    assert (value >> 1) % 2 ** (facility_shift - 1) == number
    assert (value >> facility_shift) % 2**bit_format.facility_bit_count == facility_code
    assert {mask: (value & mask).bit_count() % 2 for mask in parity_by_mask} == parity_by_mask
    assert bit_format.decode_card(data, bit_format.bit_count) == card_number
    flipped_bit = 1 << (8 * len(data) - 1 - source.draw(st.integers(0, bit_format.bit_count - 1)))
    with pytest.raises(CardFormatError, match="parity"):
        bit_format.decode_card((int.from_bytes(data) ^ flipped_bit).to_bytes(len(data)), bit_format.bit_count)


@given(st.binary(min_size=6, max_size=6))
def test_raw_card_is_reproduced_bit_for_bit(data):
    assert RAW_FORMAT.encode_card(RAW_FORMAT.decode_card(data, 48)) == data


@pytest.mark.parametrize(
    ("bit_format", "card_number"),
    [
        (WIEGAND_FORMATS["wiegand26"], "7:77777"),
        (WIEGAND_FORMATS["wiegand26"], "777:7"),
        (WIEGAND_FORMATS["wiegand26"], "777"),
        (RAW_FORMAT, "7:777"),
    ],
)
def test_number_that_does_not_fit_is_rejected_and_never_truncated(bit_format, card_number):
    with pytest.raises(CardFormatError) as error:
        bit_format.encode_card(card_number)
    assert "7" not in str(error.value)
