"""Sends one command to a station's command socket."""

from contextlib import closing
from typing import Any

import msgspec
import zmq

from footfall.daemon.bus.network import Network
from footfall.daemon.commands import Command, Reply
from footfall.daemon.definitions.processes import COMMAND_SOCKET_NAME
from footfall.daemon.definitions.settings import Config
from footfall.drivers.errors import InputError


def send_command(config: Config, command: Command, timeout_s: float) -> Any:
    """Return the reply's value. Raise InputError for a rejection, and TimeoutError if no reply comes."""
    # Each call has its own socket, so that a command that timed out is never delivered later.
    with closing(Network(config)) as network:
        socket = network.create_client_socket(zmq.REQ)
        if not network.connect_socket(socket, COMMAND_SOCKET_NAME, timeout_s):
            raise TimeoutError
        socket.send(msgspec.msgpack.encode(command))
        if not socket.poll(round(timeout_s * 1000)):
            raise TimeoutError
        reply = msgspec.msgpack.decode(socket.recv(), type=Reply)
    if reply.error:
        raise InputError(reply.error)
    return reply.value
