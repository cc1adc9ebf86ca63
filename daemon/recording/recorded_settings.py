"""The allow-list of settings in a recording's metadata. A new setting is left out until it is listed here."""

import os
from operator import attrgetter

import msgspec

from footfall.daemon.definitions.settings import Config
from footfall.drivers.common.redaction import redact_address

_DECISION_KEYS = {
    "recognition": ("method", "fpir", "door_fpir", "threshold", "walk_gap_s"),
    "door": ("open_s", "in_deg", "direction", "mode", "pairing_s", "on_inconclusive", "on_outage"),
}
"""What a replay needs to repeat the decisions. The device settings are already applied to the frames."""


class StationIdentity(msgspec.Struct, frozen=True):
    """The settings by which retention recognises a station's own segments, without credentials."""

    name: str
    gallery: str

    @classmethod
    def from_config(cls, config: Config) -> StationIdentity:
        return cls(redact_address(config.name), redact_address(os.fspath(config.gallery)))


def encode_recorded_settings(config: Config) -> str:
    config = msgspec.structs.replace(config, door=config.resolve_door())
    tables = {
        table: {key: attrgetter(f"{table}.{key}")(config) for key in keys}
        for table, keys in _DECISION_KEYS.items()
    }
    return msgspec.json.encode(msgspec.structs.asdict(StationIdentity.from_config(config)) | tables).decode()
