"""The `[web]` table of the config file."""

import ipaddress
from contextlib import suppress
from pathlib import Path

import msgspec

from footfall.daemon.definitions.output_settings import NonEmptyString, Port, validate_host


class WebSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    host: NonEmptyString = "127.0.0.1"
    port: Port = 9780
    certificate_file: Path | None = None
    """The TLS certificate chain, in PEM format."""
    key_file: Path | None = None

    def __post_init__(self) -> None:
        validate_host("host", self.host)
        if bool(self.certificate_file) != bool(self.key_file):
            raise ValueError("`certificate_file` and `key_file` need each other")
        if not (self.certificate_file or is_loopback_host(self.host)):
            raise ValueError("a `host` other than loopback needs TLS: set `certificate_file` and `key_file`")

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.certificate_file else 'http'}://{host}:{self.port}/"


def is_loopback_host(host: str) -> bool:
    """Return whether `host` is "localhost" or a loopback address. It is not resolved."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"
