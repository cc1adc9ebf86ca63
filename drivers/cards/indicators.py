"""LED and buzzer commands in a form that needs no libosdp, so that they can cross between processes."""

from typing import Any, Literal

import msgspec


class IndicatorCommand(msgspec.Struct, frozen=True):
    kind: Literal["LED", "Buzzer"]
    """The name of the class in `osdp.commands`."""
    fields: dict[str, Any]
    """The arguments of that class. Durations are in units of 100 ms."""


def _create_flash(colour: int, on_count: int, off_count: int) -> IndicatorCommand:
    parameters = {"on_color": colour, "on_count": on_count, "off_count": off_count, "timer_count": 15}
    return IndicatorCommand("LED", {"temporary": parameters})


RED_FLASH = _create_flash(1, on_count=2, off_count=1)
GREEN_FLASH = _create_flash(2, on_count=1, off_count=0)
