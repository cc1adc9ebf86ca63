"""The schema of the station's config file, which `footfall.daemon.config.load` reads."""

from pathlib import Path
from typing import Annotated

import msgspec
import platformdirs
from msgspec import Meta, field

from footfall.daemon.definitions.gallery_location import GalleryLocation
from footfall.daemon.definitions.output_settings import OutputSettings, validate_host
from footfall.daemon.definitions.web_settings import WebSettings
from footfall.drivers.camera import CameraSettings
from footfall.drivers.cards.settings import CardSettings
from footfall.drivers.mat.settings import MatSettings
from footfall.processing.access_control.settings import DoorMode, DoorSettings
from footfall.processing.recognition.settings import RecognitionSettings

PositiveFloat = Annotated[float, Meta(gt=0, le=1e9)]
ShortString = Annotated[str, Meta(min_length=1, max_length=255)]


class ConfigTable(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the config file. Unknown keys are rejected."""


class RecordingSettings(ConfigTable, frozen=True):
    folder: Path | None = None
    """The output directory. None disables recording."""
    segment_s: PositiveFloat = 600.0
    min_free_mb: Annotated[float, Meta(ge=0)] = 100.0
    """Recording stops when the free disk space falls below this."""
    max_gb: PositiveFloat | None = None
    max_days: PositiveFloat | None = None


class LogSettings(ConfigTable, frozen=True):
    max_entries: Annotated[int, Meta(ge=0, le=10**9)] = 1_000_000
    """0 disables the event log."""
    max_days: PositiveFloat | None = None


class LearningSettings(ConfigTable, frozen=True):
    enabled: bool = False
    """Learn the walks that a card confirms, of people who have consented."""


class ReviewSettings(ConfigTable, frozen=True):
    max_days: Annotated[float, Meta(gt=0, le=365)] | None = None
    """How long unmatched walks are kept for review. None keeps none."""


class SiteSettings(ConfigTable, frozen=True):
    offline_s: Annotated[float, Meta(ge=2, le=1e9)] = 3600.0
    """How long a door keeps admitting from its local replica while the gallery server is unreachable."""


class BusSettings(ConfigTable, frozen=True):
    host: ShortString | None = None
    """The address of the machine that runs the workers. If None, no network port is opened."""
    drivers_host: ShortString | None = None
    """The address of the machine with the mat and the camera, if it differs from `host`."""
    port: Annotated[int, Meta(ge=1024, le=65_000)] = 5760
    """The base TCP port, to which each process adds its `port_offset`."""
    keys: Path | None = None
    """The directory of CURVE certificates."""

    def __post_init__(self) -> None:
        if self.host and not self.keys:
            raise ValueError("`host` needs `keys`, a directory created by `footfall keys`")
        if self.drivers_host and not self.host:
            raise ValueError("`drivers_host` needs `host`")
        if {self.host, self.drivers_host} & {"*", "0.0.0.0"}:
            raise ValueError(
                "`host` and `drivers_host` must be addresses that peers can reach, not a wildcard"
            )
        for key, host in (("host", self.host), ("drivers_host", self.drivers_host)):
            if host:
                validate_host(key, host.strip("[]"))


class SupervisionSettings(ConfigTable, frozen=True):
    hang_s: Annotated[float, Meta(ge=1, le=3600)] = 10.0
    """Heartbeat timeout, after which a process is killed and restarted."""
    restarts: Annotated[int, Meta(ge=1)] = 5
    """The maximum number of starts of each process within `window_s`."""
    window_s: PositiveFloat = 60.0


def get_data_directory() -> Path:
    return platformdirs.user_data_path("footfall")


def get_default_recording_directory() -> Path:
    """Return the directory that the Record command uses if `recording.folder` is not set."""
    return get_data_directory() / "recordings"


class Config(ConfigTable, frozen=True, kw_only=True):
    """All settings of a station. docs/daemon.md describes each key."""

    name: ShortString = "station"
    """The `source` of live events."""
    gallery: GalleryLocation = field(default_factory=lambda: get_data_directory() / "gallery.sqlite")
    mat: MatSettings = field(default_factory=MatSettings)
    camera: CameraSettings = field(default_factory=CameraSettings)
    cards: CardSettings = field(default_factory=CardSettings)
    recognition: RecognitionSettings = field(default_factory=RecognitionSettings)
    door: DoorSettings = field(default_factory=DoorSettings)
    learning: LearningSettings = field(default_factory=LearningSettings)
    review: ReviewSettings = field(default_factory=ReviewSettings)
    recording: RecordingSettings = field(default_factory=RecordingSettings)
    log: LogSettings = field(default_factory=LogSettings)
    outputs: OutputSettings = field(default_factory=OutputSettings)
    web: WebSettings | None = None
    site: SiteSettings = field(default_factory=SiteSettings)
    bus: BusSettings = field(default_factory=BusSettings)
    supervision: SupervisionSettings = field(default_factory=SupervisionSettings)

    @property
    def is_door(self) -> bool:
        """Whether the station controls access: it has a `[door]` key, a card device or a relay."""
        return bool(
            self.door != DoorSettings() or self.cards.reader or self.cards.panel or self.outputs.relay
        )

    def resolve_door(self, *, has_cards: bool = False) -> DoorSettings:
        """Return `door` with its `mode` set. `has_cards` is whether the file being processed holds any."""
        default_mode = DoorMode.EITHER if has_cards or self.cards.reader else DoorMode.FOOTSTEPS
        return msgspec.structs.replace(self.door, mode=self.door.mode or default_mode)
