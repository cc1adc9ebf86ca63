"""The `[outputs]` tables of the config file."""

import ipaddress
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta

OutputEventKind = Literal["admit", "alert", "deny", "identity", "object", "verification"]
"""The event kinds that outputs can send. An `identity` is sent only when it is final."""
NonEmptyString = Annotated[str, Meta(min_length=1, max_length=2000, pattern="^[^\\x00]*$")]
Port = Annotated[int, Meta(ge=1, le=65_535)]
Timeout = Annotated[float, Meta(gt=0, le=600)]
HexBytes = Annotated[str, Meta(max_length=200, pattern="^( *[0-9A-Fa-f]{2})+ *$")]


def is_valid_host(host: str) -> bool:
    """Return whether `host` is an IP address or a well-formed DNS name. It is not resolved."""
    with suppress(ValueError):
        return bool(ipaddress.ip_address(host))
    with suppress(UnicodeError):  # a label is empty or too long
        return bool(re.fullmatch(rb"[\w.-]{1,254}", host.encode("idna")))
    return False


def validate_host(key: str, host: str) -> None:
    if not is_valid_host(host):
        raise ValueError(f"`{key}` must be a host name or an IP address, with no scheme, port or empty label")


class _OutputTable(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class MqttSettings(_OutputTable, frozen=True, kw_only=True):
    host: NonEmptyString
    port: Port | None = None
    tls: bool = True
    ca_file: Path | None = None
    """CA certificate for a broker that the system's trust store does not cover."""
    username: NonEmptyString | None = None
    password_file: Path | None = None
    topic: Annotated[str, Meta(max_length=200, pattern="^[^\\x00#+$][^\\x00#+]*$")] | None = None
    home_assistant: bool = False

    def __post_init__(self) -> None:
        validate_host("host", self.host)
        if self.password_file and not self.username:
            raise ValueError("`password_file` needs `username`")
        if self.ca_file and not self.tls:
            raise ValueError("`ca_file` needs `tls`")


class WebhookSettings(_OutputTable, frozen=True, kw_only=True):
    url: Annotated[str, Meta(max_length=2000, pattern="^https?://[!-~]+$")]
    secret_file: Path
    ca_file: Path | None = None
    events: frozenset[OutputEventKind] = frozenset({"admit", "alert", "deny", "identity"})
    timeout_s: Timeout = 5.0
    retries: Annotated[int, Meta(ge=0, le=10)] = 3

    def __post_init__(self) -> None:
        with suppress(ValueError):  # its message may quote a token in the URL
            url = urlsplit(self.url)
            if is_valid_host(url.hostname or "") and url.port != 0 and not url.username:
                return
        raise ValueError("`url` must have the form https://host:port/path, with no user")


class RelaySettings(_OutputTable, frozen=True, kw_only=True):
    """The defaults are for channel 1 of an LCUS board. Both commands must be idempotent."""

    port: NonEmptyString
    baud: Annotated[int, Meta(ge=300, le=4_000_000)] = 9600
    unlock_hex: HexBytes = "a0 01 01 a2"
    lock_hex: HexBytes = "a0 01 00 a1"

    def __post_init__(self) -> None:
        if bytes.fromhex(self.unlock_hex) == bytes.fromhex(self.lock_hex):
            raise ValueError("`unlock_hex` and `lock_hex` must differ")
        if "://" in self.port:  # a network could deliver the unlock command late
            raise ValueError("`port` must be a local serial device, not a URL")


class CommandSettings(_OutputTable, frozen=True, kw_only=True):
    run: Annotated[tuple[NonEmptyString, ...], Meta(min_length=1)]
    """The program and its arguments, which are not passed through a shell."""
    events: frozenset[OutputEventKind] = frozenset({"admit"})
    timeout_s: Timeout = 30.0


class LslSettings(_OutputTable, frozen=True, kw_only=True):
    pass


class HealthSettings(_OutputTable, frozen=True, kw_only=True):
    host: NonEmptyString = "127.0.0.1"
    port: Port = 9760

    def __post_init__(self) -> None:
        validate_host("host", self.host)


class OutputSettings(_OutputTable, frozen=True, kw_only=True):
    relay: RelaySettings | None = None
    mqtt: MqttSettings | None = None
    webhook: WebhookSettings | None = None
    command: CommandSettings | None = None
    lsl: LslSettings | None = None
    health: HealthSettings | None = None
