"""Receives clients' commands, validates them, and executes or forwards them."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import msgspec
import zmq

from footfall.daemon import commands, topics
from footfall.daemon.bus.network import Network
from footfall.daemon.bus.sockets import Publisher, Subscriber
from footfall.daemon.bus.zap_authenticator import is_listen_only
from footfall.daemon.definitions.messages import StationStatus
from footfall.daemon.definitions.processes import COMMAND_SOCKET_NAME
from footfall.daemon.definitions.settings import get_default_recording_directory
from footfall.daemon.gallery.names import normalise_name
from footfall.daemon.gallery.remote import execute_people_command
from footfall.daemon.supervision.process_manager import ProcessManager
from footfall.drivers.common.device_status import DeviceState
from footfall.drivers.errors import InputError
lazy from footfall.daemon.supervision.card_dispatcher import CardDispatcher

_MAX_PENDING_COMMANDS = 8
"""Sufficient for a few monitors. With a longer queue, commands would run after their clients time out."""


class CommandServer:
    def __init__(
        self,
        network: Network,
        manager: ProcessManager,
        publisher: Publisher,
        subscriber: Subscriber,
        card_dispatcher: CardDispatcher | None,
    ) -> None:
        self.socket = network.create_server_socket(zmq.ROUTER, COMMAND_SOCKET_NAME, maxmsgsize=2**16)
        self._manager = manager
        self._publisher = publisher
        self._subscriber = subscriber
        self._card_dispatcher = card_dispatcher
        self._executor = ThreadPoolExecutor(1)
        self._pending: deque[tuple[list[bytes], Future[object]]] = deque()

    def handle_request(self, status: StationStatus) -> None:
        """Receive one request and reply to it. Gallery commands are answered by `send_completed_replies`."""
        frames = self.socket.recv_multipart(copy=False)
        *routing_frames, request = (frame.bytes for frame in frames)
        try:
            if is_listen_only(frames[-1]):
                raise InputError("this key may only listen. Ask for one that was made without --listen-only.")
            command = msgspec.msgpack.decode(request, type=commands.Command)
            if isinstance(command, commands.PeopleCommand):
                return self._submit_people_command(command, routing_frames)
            if isinstance(command, commands.GetTime):
                reply = commands.Reply(value=self._manager.clock.get_time_s())
            else:
                self._dispatch_command(command, status)
                reply = commands.Reply()
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            reply = commands.Reply(f"invalid command: {error}. The commands are listed in docs/bus.md.")
        except InputError as error:
            reply = commands.Reply(str(error))
        self.socket.send_multipart([*routing_frames, msgspec.msgpack.encode(reply)])

    def send_completed_replies(self) -> None:
        """Reply, in order, to the gallery commands that have finished."""
        while self._pending:
            routing_frames, future = self._pending[0]
            if not future.done():
                return
            self._pending.popleft()
            error = future.exception()
            reply = commands.Reply(str(error)) if error else commands.Reply(value=future.result())
            self.socket.send_multipart([*routing_frames, msgspec.msgpack.encode(reply)])

    def _submit_people_command(self, command: commands.PeopleCommand, routing_frames: list[bytes]) -> None:
        """Run `command` on a background thread, so that a slow gallery does not delay events."""
        if len(self._pending) >= _MAX_PENDING_COMMANDS:
            raise InputError("the station's gallery is slow to answer. Try again in a moment.")
        future = self._executor.submit(execute_people_command, command, self._manager.config)
        self._pending.append((routing_frames, future))

    def _dispatch_command(self, command: commands.Command, status: StationStatus) -> None:
        manager = self._manager
        if isinstance(command, commands.PlayerCommand):
            if not status.replay:
                raise InputError("a live station accepts no playback commands. Open a recording for that.")
            self._send_to_worker(command, "player")
        elif isinstance(command, commands.PresentCard):
            if not self._card_dispatcher:
                raise InputError(
                    'this station takes no cards. Run it live with `door.mode` "either" or "both".'
                )
            self._card_dispatcher.submit_card(command)
        elif status.replay and not isinstance(command, commands.StopRecording | commands.CancelEnrolment):
            raise InputError("this is a replay. Record and enrol live, or use `footfall enroll NAME FILE`.")
        elif isinstance(command, commands.Record):
            self._subscriber.connect_to_publishers(["recorder"])
            directory = Path(command.folder) if command.folder else manager.config.recording.folder
            manager.set_recording_directory(directory or get_default_recording_directory())
        elif isinstance(command, commands.StopRecording):
            manager.set_recording_directory(None)
        else:
            if isinstance(command, commands.Enrol):
                command = self._validate_enrolment(command, status)
            self._send_to_worker(command, "recogniser")

    def _validate_enrolment(self, command: commands.Enrol, status: StationStatus) -> commands.Enrol:
        if (current := status.enrolment) and not current.is_finished:
            raise InputError(f"{current.name} is being enrolled. Let that finish, or cancel it.")
        if status.mat.state == status.camera.state == DeviceState.OFF:
            raise InputError("this station has no mat and no camera. Start it with --mat or --camera.")
        return msgspec.structs.replace(command, name=normalise_name(command.name))

    def _send_to_worker(self, command: commands.Command, process_name: str) -> None:
        self._publisher.refresh_subscriptions()
        if process_name not in self._publisher.subscriber_names:
            raise InputError("the station is still starting. Try again in a moment.")
        self._publisher.send_message(topics.COMMAND, command)
