"""Creates the configured links. libosdp is an extra, so it is imported only for a link that needs it."""

from footfall.drivers.cards.line_reader import LineReader
from footfall.drivers.cards.link import CardReader
from footfall.drivers.cards.settings import CardSettings
from footfall.drivers.errors import InputError, require_extra
lazy from footfall.drivers.cards.osdp_reader import OsdpReader
lazy from footfall.drivers.cards.panel_link import PanelLink


def create_reader(settings: CardSettings, *, install_mode: bool = False) -> CardReader:
    if not settings.reader:
        raise InputError("the config has no [cards.reader]. Check --config.")
    if settings.reader.protocol == "lines":
        return LineReader(settings.reader)
    require_extra("osdp", extra="osdp", feature="An OSDP reader")
    return OsdpReader(settings.reader, settings.bit_format, install_mode=install_mode)


def create_panel_link(settings: CardSettings, *, install_mode: bool = False) -> PanelLink:
    if not settings.panel:
        raise InputError("the config has no [cards.panel]. Check --config.")
    require_extra("osdp", extra="osdp", feature="[cards.panel]")
    return PanelLink(settings.panel, settings, install_mode=install_mode)
