"""Files that hold a Secure Channel base key, as 32 hexadecimal digits."""

import re
import secrets
from pathlib import Path

from footfall.drivers.common.atomic import write_file_atomically
from footfall.drivers.common.system import WINDOWS
from footfall.drivers.errors import InputError

KEY_BYTES = 16
_PUBLISHED_KEYS = bytes(range(0x30, 0x40)), bytes(KEY_BYTES)
"""The standard's default key, SCBK-D, and the key of an uninitialised device."""
_MAX_FILE_BYTES = 1000


def read_key(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES)
        is_public = not WINDOWS and path.stat().st_mode & 0o007
    except FileNotFoundError:
        raise InputError(
            f"there is no key file {path}. Create it with `footfall osdp install-key`."
        ) from None
    except OSError as error:
        raise InputError(f"can't read the key in {path}: {error.strerror}. Check that file.") from None
    if is_public:
        raise InputError(f"every user of this computer has access to the key in {path}. Run chmod 600 on it.")
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    digits = re.sub(r"0x|[\s:,-]", "", content.decode(encoding, "replace").lower())
    if not re.fullmatch(r"[0-9a-f]{32}", digits):
        raise InputError(f"{path} holds no OSDP key. Write the key in it as 32 hexadecimal digits.")
    if (key := bytes.fromhex(digits)) in _PUBLISHED_KEYS:
        raise InputError(
            f"{path} holds a default key, which is public. Remove it, and run `footfall osdp install-key`."
        )
    return key


def write_key(path: Path, key: bytes) -> None:
    with write_file_atomically(path.resolve()) as temporary_path:
        temporary_path.write_text(f"{key.hex()}\n", "ascii")


def create_key(path: Path) -> None:
    """Write a random key to `path`, which must not exist: a device may depend on the key in it."""
    if path.exists():
        raise InputError(f"{path} exists already, and a key is never replaced. Choose another name.")
    write_key(path, secrets.token_bytes(KEY_BYTES))
