"""How a command finds the warm process, and how the two talk. Like the client, it stays light.

The process leaves a card in a folder that only its owner can read. The card has its address and two
secrets, one for each side to show. Windows has no Unix sockets, so there the address is a port on
this machine, and the secrets are all that keeps other users out.
"""

import _socket
import marshal
import os
import stat
import sys
import zlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SECRET_BYTES = 16
Card = tuple[str | tuple[str, int], bytes, bytes]  # the address, the caller's secret, and its own


def card_path(root: str) -> str | None:
    """None if there is no folder that only this user can enter."""
    if sys.platform == "win32":
        if not (base := os.environ.get("LOCALAPPDATA")):
            return None
        folder = os.path.join(base, "kata")
    else:
        base = os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("TMPDIR") or "/tmp"
        if len(os.fsencode(base)) > 60 or not os.path.isdir(base):  # a socket's path must be short
            base = "/tmp"
        folder = os.path.join(os.path.abspath(base), f"kata-{os.getuid()}")
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        status = os.lstat(folder)
    except OSError:
        return None
    is_private = sys.platform == "win32" or (
        status.st_uid == os.getuid() and not status.st_mode & 0o077
    )
    name = f"{zlib.crc32(os.fsencode(root)):08x}"
    return os.path.join(folder, name) if is_private and stat.S_ISDIR(status.st_mode) else None


def read_card(path: str) -> Card | None:
    try:
        with open(path, "rb") as file:
            return marshal.loads(file.read())
    except (OSError, EOFError, ValueError):
        return None


def call(card: Card, *request: "Any") -> "Any":
    """A connection that has sent the request. Its first bytes must be the card's last secret."""
    address, secret, _ = card
    connection = _socket.socket(_socket.AF_UNIX if isinstance(address, str) else _socket.AF_INET)
    try:
        connection.connect(address)
        connection.sendall(secret + encoded(*request))
    except OSError:
        connection.close()
        raise
    return connection


def encoded(*message: "Any") -> bytes:
    data = marshal.dumps(message)
    return len(data).to_bytes(4) + data


def receive(connection: "Any") -> "Any":
    return marshal.loads(read(connection, int.from_bytes(read(connection, 4))))


def read(connection: "Any", size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := connection.recv(min(size - len(data), 65536))):
            raise ConnectionResetError
        data += more
    return data
