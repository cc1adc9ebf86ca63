"""The `[cards]` tables of the config file."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from footfall.drivers.cards.bit_formats import WIEGAND_FORMATS, BitFormat

type CardFormatName = Literal["wiegand26", "wiegand34", "wiegand35", "wiegand37", "h10302", "raw"]
type ReaderProtocol = Literal["osdp", "lines"]


class LinkSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A serial link, with its OSDP address and Secure Channel key."""

    port: Annotated[str, Meta(min_length=1, max_length=2000, pattern="^[^\\x00]*$")]
    baud: Annotated[int, Meta(ge=300, le=4_000_000)] = 9600
    address: Annotated[int, Meta(ge=0, le=126)] = 0
    secure_channel: bool = True
    key_file: Path | None = None

    def __post_init__(self) -> None:
        if "://" in self.port:  # a network could deliver a card late
            raise ValueError("`port` must be a local serial device, not a URL")
        if self.is_encrypted and not self.key_file:
            raise ValueError("Secure Channel needs `key_file`, which `footfall osdp install-key` creates")
        if self.key_file and not self.is_encrypted:
            raise ValueError("`key_file` has no effect without OSDP's Secure Channel")

    @property
    def is_encrypted(self) -> bool:
        return self.secure_channel


class ReaderSettings(LinkSettings, frozen=True, kw_only=True):
    protocol: ReaderProtocol = "osdp"
    hexadecimal: bool = False
    """Whether a `lines` reader prints its numbers in base 16."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hexadecimal and self.protocol != "lines":
            raise ValueError('`hexadecimal` needs `protocol` = "lines"')

    @property
    def is_encrypted(self) -> bool:
        return self.secure_channel and self.protocol == "osdp"


class CardSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: CardFormatName = "wiegand26"
    bit_count: Annotated[int, Meta(ge=8, le=128)] | None = None
    """The length of a `raw` card."""
    facility_code: Annotated[int, Meta(ge=0, le=65_535)] | None = None
    """The facility code of every card number that has none of its own."""
    reader: ReaderSettings | None = None
    panel: LinkSettings | None = None

    def __post_init__(self) -> None:
        if (self.format == "raw") != (self.bit_count is not None):
            raise ValueError('`format` = "raw" needs `bit_count`, and no other format takes it')
        facility_bit_count = self.bit_format.facility_bit_count
        if self.facility_code is not None and not facility_bit_count:
            raise ValueError(f"the format {self.format} has no `facility_code`")
        if (self.facility_code or 0) >> facility_bit_count:
            raise ValueError(f"`facility_code` must be below {1 << facility_bit_count} in {self.format}")
        if self.reader and self.panel and self.reader.port == self.panel.port:
            raise ValueError("the reader and the panel each need their own `port`")
        if self.reader and self.panel and self.reader.key_file == self.panel.key_file is not None:
            raise ValueError("the reader and the panel each need their own `key_file`")

    @property
    def bit_format(self) -> BitFormat:
        return WIEGAND_FORMATS.get(self.format) or BitFormat("raw", self.bit_count or 0)
