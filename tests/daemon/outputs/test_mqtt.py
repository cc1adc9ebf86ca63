"""Tests the MQTT output against mosquitto, with TLS and password authentication."""

import getpass
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import suppress
from datetime import datetime, timedelta

import jinja2
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from footfall.daemon import topics
from footfall.daemon.bus.sockets import Message
from footfall.daemon.definitions.messages import StationStatus
from footfall.daemon.outputs import base, home_assistant, mqtt
from footfall.daemon.outputs.mqtt import MqttOutput
from footfall.drivers.common.device_status import DeviceStatus
from footfall.drivers.errors import InputError

MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
TOPIC = "footfall/front door"
CANDIDATES = [{"person": "Ann", "score": 9}, {"person": "Bob", "score": 1}]
HEALTHY_STATUS = StationStatus(
    source="door", gallery="", mat=DeviceStatus(state="ok"), camera=DeviceStatus(), ready=True
)


class Broker:
    def __init__(self, directory, port, certificate, wait_until):
        self.directory = directory
        self.port = port
        self.certificate = certificate[0]
        self.wait_until = wait_until
        self.clients = []
        self.latest_messages = {}
        subprocess.run(["mosquitto_passwd", "-c", "-b", directory / "users", "door", "sésame"], check=True)
        subprocess.run(["mosquitto_passwd", "-b", directory / "users", "lock", "sésame"], check=True)
        (directory / "password").write_text("sésame\n", "utf-8")
        self.write_acl("topic readwrite #")
        (directory / "broker.conf").write_text(
            f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\nacl_file {directory}/acl\n"
            f"certfile {certificate[0]}\nkeyfile {certificate[1]}\n"
            f"password_file {directory}/users\npersistence true\npersistence_location {directory}/\n"
        )
        self.toml = f'[outputs.mqtt]\nhost = "127.0.0.1"\nport = {port}\n'
        self.toml += 'username = "door"\npassword_file = "password"\n'
        self.toml += f'ca_file = "{certificate[0]}"\nhome_assistant = true\n'

    def write_acl(self, station_rules):
        (self.directory / "acl").write_text(f"user lock\ntopic readwrite #\nuser door\n{station_rules}\n")

    def start(self):
        self.process = subprocess.Popen(
            [MOSQUITTO, "-c", self.directory / "broker.conf"],
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.wait_until(lambda: self.process.poll() is not None or self._is_listening())
        assert self.process.returncode is None

    def stop(self):
        for client in self.clients:
            client.disconnect()
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        self.process.wait()

    def start_subscriber(self, name=""):
        """Subscribe to all topics, and return the list of received messages.

        A `name` makes the session persistent.
        """
        messages, client = [], Client(CallbackAPIVersion.VERSION2, name, protocol=MQTTv5)
        client.tls_set(str(self.certificate))
        client.username_pw_set("lock", "sésame")

        def record_message(_client, _data, message):
            self.latest_messages[message.topic] = message
            messages.append((message.topic, message.payload))

        client.on_message = record_message
        properties = Properties(PacketTypes.CONNECT)
        properties.SessionExpiryInterval = 600 if name else 0
        client.connect("127.0.0.1", self.port, clean_start=not name, properties=properties)
        client.subscribe("#", qos=1)
        client.publish("mark", "")
        client.loop_start()
        self.clients.append(client)
        self.wait_until(lambda: ("mark", b"") in messages)
        return messages

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def broker(tmp_path, port, certificate, wait_until, monkeypatch):
    if not MOSQUITTO:
        pytest.skip("mosquitto is not installed")
    monkeypatch.setattr(mqtt, "INITIAL_RECONNECT_DELAY_S", 0.05)
    monkeypatch.setattr(mqtt, "POLL_INTERVAL_S", 0.02)
    broker = Broker(tmp_path, port, certificate, wait_until)
    broker.start()
    yield broker
    broker.stop()


def test_events_are_published_and_no_retained_message_contains_a_name(broker, create_output, wait_until):
    messages = broker.start_subscriber()
    mqtt_output = create_output(MqttOutput, broker.toml)
    wait_until(lambda: (f"{TOPIC}/availability", b"online") in messages)
    mqtt_output.handle_message(Message(topics.STATUS, HEALTHY_STATUS))
    mqtt_output.send_event("admit", person="Late", age_s=3)
    mqtt_output.send_event("admit", person="Ann")
    mqtt_output.send_event("identity", final=False, person="Bob", candidates=CANDIDATES)
    mqtt_output.send_event("identity", final=True, person="Ann", candidates=CANDIDATES)
    mqtt_output.send_event("deny", person="Ann", reason="suspended")
    wait_until(lambda: {f"{TOPIC}/{name}" for name in ("admit", "deny", "health")} <= dict(messages).keys())
    assert json.loads(dict(messages)[f"{TOPIC}/identity"])["person"] == "Ann"
    assert "Late" not in str(messages) and "Bob" not in str(messages)
    mqtt_output.close()
    wait_until(lambda: (f"{TOPIC}/availability", b"offline") in messages)
    retained = dict(broker.start_subscriber())
    assert "Ann" not in str(retained) and json.loads(retained[f"{TOPIC}/health"])["healthy"]
    assert sum(topic.startswith("homeassistant/") for topic in retained) == 7


def test_alert_ages_while_it_is_queued_and_an_admit_is_not_queued(broker, create_output, wait_until):
    messages = broker.start_subscriber("door lock")
    mqtt_output = create_output(MqttOutput, broker.toml)
    wait_until(lambda: (f"{TOPIC}/availability", b"online") in messages)
    broker.stop()
    wait_until(lambda: "can't connect" in mqtt_output.get_error())
    mqtt_output.send_event("admit", person="Ann")
    mqtt_output.send_event("identity", person="Ann", age_s=base.MAX_EVENT_AGE_S - 0.2)
    mqtt_output.send_event("alert", walk=2, age_s=100)
    wait_until(lambda: mqtt_output.get_lost_count() == 2)
    broker.start()
    messages = broker.start_subscriber("door lock")
    alert = wait_until(lambda: broker.latest_messages.get(f"{TOPIC}/alert"))
    assert alert.properties.MessageExpiryInterval <= base.MAX_ALERT_AGE_S - 100
    assert "Ann" not in str(messages)
    wait_until(lambda: not mqtt_output.get_error())


def test_wrong_password_and_untrusted_certificate_are_reported(broker, create_output, wait_until):
    error_message = wait_until(create_output(MqttOutput, broker.toml.replace("ca_file", "#")).get_error)
    assert "self-signed certificate" in error_message and "`ca_file`" in error_message
    assert "tls = false" not in error_message
    (broker.directory / "password").write_text("barley")
    assert "`password_file`" in wait_until(create_output(MqttOutput, broker.toml).get_error)
    (broker.directory / "password").unlink()
    with pytest.raises(InputError, match="can't read the secret"):
        create_output(MqttOutput, broker.toml)


@pytest.mark.parametrize("host", ["a..invalid", "mqtt://a.invalid", "a.invalid:1883", "a b", "x" * 64])
def test_malformed_host_is_rejected_with_the_config(create_output, host):
    with pytest.raises(InputError, match="`host` must be a host name"):
        create_output(MqttOutput, f'[outputs.mqtt]\nhost = "{host}"')


def test_ca_without_extensions_is_trusted_and_the_host_name_is_verified(broker, create_output, wait_until):
    """The commands are those of mosquitto-tls(7), with a faster key type."""
    key_options = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for arguments in (
        f"req -new -x509 -days 2 -extensions v3_ca {key_options} -subj /CN=ca -keyout ca.key -out ca.crt",
        f"req -new {key_options} -subj /CN=localhost -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt -days 2",
    ):
        subprocess.run(["openssl", *arguments.split()], cwd=broker.directory, check=True, capture_output=True)
    broker.stop()
    path = broker.directory / "broker.conf"
    files = f"certfile {broker.directory}/server.crt\nkeyfile {broker.directory}/server.key"
    path.write_text(
        re.sub("certfile .*\nkeyfile .*", files, path.read_text()).replace("127.0.0.1", "localhost")
    )
    broker.start()
    toml = broker.toml.replace(str(broker.certificate), "ca.crt")
    assert "mismatch" in wait_until(create_output(MqttOutput, toml).get_error)
    mqtt_output = create_output(MqttOutput, toml.replace("127.0.0.1", "localhost"))
    mqtt_output.send_event("alert")
    wait_until(lambda: mqtt_output.get_error() or mqtt_output._pending[0].done())
    assert not mqtt_output.get_error()


def test_acl_that_denies_everything_is_reported_before_any_event(broker, create_output, wait_until):
    broker.stop()
    broker.write_acl("topic read #")
    broker.start()
    mqtt_output = create_output(MqttOutput, broker.toml)
    assert "Not authorized" in wait_until(mqtt_output.get_error)
    mqtt_output.send_event("admit")
    mqtt_output.send_event("alert")
    wait_until(lambda: mqtt_output.get_lost_count() == 2)


@pytest.mark.parametrize(("access", "admit_qos"), [("readwrite", 0), ("write", 1)])
def test_acl_that_denies_only_admits_is_reported(broker, create_output, wait_until, access, admit_qos):
    broker.stop()
    broker.write_acl(f"topic {access} #")
    broker.start()
    messages = broker.start_subscriber()
    mqtt_output = create_output(MqttOutput, broker.toml)
    wait_until(lambda: sum(topic.startswith("homeassistant/") for topic, _ in messages) > 1)
    mqtt_output.send_event("admit", walk=1)
    assert wait_until(lambda: broker.latest_messages.get(f"{TOPIC}/admit")).qos == admit_qos
    mqtt_output._pending[-1].result()
    assert (mqtt_output.get_lost_count(), mqtt_output.get_error()) == (0, "")

    broker.write_acl(f"topic {access} #\ntopic deny {TOPIC}/admit")
    broker.process.send_signal(signal.SIGHUP)
    broker.start_subscriber()  # the broker has reloaded the ACL once it has served this
    mqtt_output.send_event("admit", walk=2)
    wait_until(mqtt_output.get_lost_count)
    mqtt_output.send_event("alert")
    mqtt_output._pending[-1].result()
    assert f"{TOPIC}/admit" in mqtt_output.get_error() and "ACL" in mqtt_output.get_error()


def test_will_of_a_half_open_connection_precedes_the_next_online(broker, create_output, wait_until):
    """A proxy closes only the station's side of the first connection, and the broker's side later."""
    connections = []

    def copy_stream(source, destination):
        with suppress(OSError):
            while data := source.recv(65_536):
                destination.sendall(data)

    def accept_connections(listener):
        for _ in range(2):
            pair = listener.accept()[0], socket.create_connection(("127.0.0.1", broker.port))
            connections.extend(pair)
            for direction in (pair, pair[::-1]):
                threading.Thread(target=copy_stream, args=direction, daemon=True).start()

    def list_states():
        return [payload for topic, payload in messages if topic == f"{TOPIC}/availability"]

    messages = broker.start_subscriber()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept_connections, args=(listener,), daemon=True).start()
        toml = broker.toml.replace(f"port = {broker.port}", f"port = {listener.getsockname()[1]}")
        mqtt_output = create_output(MqttOutput, toml)
        wait_until(list_states)
        connections[0].shutdown(socket.SHUT_RDWR)
        wait_until(lambda: list_states().count(b"online") == 2)
        with suppress(OSError):
            connections[1].shutdown(socket.SHUT_RDWR)
        assert dict(broker.start_subscriber())[f"{TOPIC}/availability"] == b"online"
        assert list_states()[-1] == b"online"
        mqtt_output.close()
    for connection in connections:
        connection.close()


def test_documented_automation_ignores_an_admit_from_a_stalled_broker(
    broker, create_output, wait_until, pytestconfig
):
    page = (pytestconfig.rootpath / "docs/outputs.md").read_text("utf-8")
    (template,) = re.findall(r'value_template: "(.*)"', page)

    def evaluate_condition(payload, now):
        return jinja2.Template(template).render(
            trigger={"payload_json": json.loads(payload)}, now=lambda: now, as_datetime=datetime.fromisoformat
        )

    messages = broker.start_subscriber()
    mqtt_output = create_output(MqttOutput, broker.toml)
    wait_until(lambda: mqtt_output._session._receives_echoes)
    broker.process.send_signal(signal.SIGSTOP)
    sent_time = datetime.fromisoformat(mqtt_output.send_event("admit", person="Ann")["time"])
    wait_until(mqtt_output.get_lost_count)
    broker.process.send_signal(signal.SIGCONT)
    payload = wait_until(lambda: dict(messages).get(f"{TOPIC}/admit"))
    assert evaluate_condition(payload, datetime.now().astimezone()) == "False"
    assert evaluate_condition(payload, sent_time + timedelta(seconds=1)) == "True"
    assert evaluate_condition(payload, sent_time - timedelta(hours=1)) == "False"


def test_home_assistant_templates_escape_names():
    (admit,) = (
        entity
        for entity in home_assistant.build_discovery_messages(TOPIC, "door").values()
        if entity["name"] == "Admit"
    )
    templates = jinja2.Environment()
    templates.filters["to_json"] = json.dumps
    event = {
        "person": "O'\"{{Hara}}",
        "method": "both",
        "direction": None,
        "walk": 3,
        "time": "2027-01-02T11:00:00Z",
    }
    rendered = templates.from_string(admit["value_template"]).render(value_json=event)
    assert json.loads(rendered) == {"event_type": "admit", **event}
