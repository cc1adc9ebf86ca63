"""`footfall doctor`: tests the links to the card reader and the panel. No card is sent to the panel."""

import time
from collections.abc import Callable

from footfall.drivers.card_number import split_card_number
from footfall.drivers.cards.connection import create_panel_link, create_reader
from footfall.drivers.cards.link import CardReader
from footfall.drivers.cards.settings import CardSettings, LinkSettings
from footfall.drivers.errors import InputError
from footfall.ui.services.device_diagnosis import DeviceDiagnosis

_CARD_TIMEOUT_S = 30.0


def diagnose_cards(
    settings: CardSettings, duration_s: float, request_card: Callable[[], None] | None
) -> DeviceDiagnosis:
    """Give each link `duration_s` to connect, and read one card if `request_card` is not None."""
    diagnosis = DeviceDiagnosis(device="cards", settings=settings)
    for name, link_settings, create_link in (
        ("reader", settings.reader, create_reader),
        ("panel", settings.panel, create_panel_link),
    ):
        if not link_settings:
            continue
        try:
            with create_link(settings) as link:
                link.wait_until_connected(duration_s)
                _record_connection(diagnosis, name, link_settings)
                if request_card and isinstance(link, CardReader):
                    request_card()
                    _record_card(diagnosis, _read_card(link), settings)
        except InputError as error:
            diagnosis.works = False
            diagnosis.measurements.setdefault(name, {"connected": False})
            diagnosis.problems.append(str(error))
    diagnosis.summary = diagnosis.summary.strip() or "No card link works."
    return diagnosis


def _record_connection(diagnosis: DeviceDiagnosis, name: str, settings: LinkSettings) -> None:
    diagnosis.measurements[name] = {"connected": True, "secure_channel": settings.is_encrypted}
    diagnosis.summary += (
        f" The {name} is connected, {'by' if settings.is_encrypted else 'without'} Secure Channel."
    )
    if not settings.is_encrypted:
        diagnosis.manual_steps.append(f"Keep the {name}'s cable out of reach, because it is not encrypted.")


def _read_card(reader: CardReader) -> str:
    deadline_s = time.monotonic() + _CARD_TIMEOUT_S
    while time.monotonic() < deadline_s:
        reader.poll_link()
        if cards := reader.pop_cards():
            return cards[0].card_number
        if reader.rejection_reason or reader.detail:
            raise InputError(reader.rejection_reason or reader.detail)
    raise InputError(
        f"No card was read in {_CARD_TIMEOUT_S:g} s. Check that the reader takes this kind of card."
    )


def _record_card(diagnosis: DeviceDiagnosis, card_number: str, settings: CardSettings) -> None:
    facility_code, _ = split_card_number(card_number)
    diagnosis.measurements["card"] = {"facility_code": facility_code}
    diagnosis.summary += " It read a card."
    if facility_code not in (None, settings.facility_code):
        diagnosis.manual_steps.append(
            f"If the site's cards are listed without a facility code, set facility_code = {facility_code}."
        )
