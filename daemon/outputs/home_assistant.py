"""MQTT discovery messages, which register a station as a device in Home Assistant."""

import hashlib
from typing import Any

DISCOVERY_PREFIX = "homeassistant"


def _build_event_entity(kind: str, *fields: str) -> dict[str, Any]:
    attributes = "".join(f", '{field}': value_json.{field}" for field in fields)
    template = f"{{{{ {{'event_type': '{kind}'{attributes}}} | to_json }}}}"
    return {"state_topic": f"~/{kind}", "event_types": [kind], "value_template": template}


def _build_health_entity(template: str) -> dict[str, Any]:
    return {"state_topic": "~/health", "value_template": template, "entity_category": "diagnostic"}


_ENTITIES: dict[tuple[str, str], dict[str, Any]] = {
    ("binary_sensor", "Problem"): _build_health_entity("{{ 'OFF' if value_json.healthy else 'ON' }}")
    | {"device_class": "problem", "json_attributes_topic": "~/health"},
    ("sensor", "Mat"): _build_health_entity("{{ value_json.mat }}"),
    ("sensor", "Camera"): _build_health_entity("{{ value_json.camera }}"),
    ("sensor", "Last walker"): {
        "state_topic": "~/identity",
        "value_template": "{{ value_json.person or 'Stranger' }}",
        "force_update": True,
        "icon": "mdi:walk",
    },
    ("event", "Admit"): _build_event_entity("admit", "person", "method", "direction", "walk", "time"),
    ("event", "Alert"): _build_event_entity("alert", "kind", "person", "walk", "time"),
    ("event", "Deny"): _build_event_entity("deny", "person", "reason", "walk", "time"),
}


def build_discovery_messages(topic: str, station_name: str) -> dict[str, dict[str, Any]]:
    """Return each entity's discovery config, keyed by the MQTT topic on which to retain it."""
    device_id = "footfall_" + hashlib.sha256(topic.encode()).hexdigest()[:12]
    common_fields = {
        "~": topic,
        "availability_topic": "~/availability",
        "device": {"identifiers": [device_id], "name": station_name, "model": "footfall"},
    }
    configs = {}
    for (component, name), config in _ENTITIES.items():
        key = name.lower().replace(" ", "_")
        entity_fields = {"name": name, "unique_id": f"{device_id}_{key}"}
        configs[f"{DISCOVERY_PREFIX}/{component}/{device_id}/{key}/config"] = (
            common_fields | entity_fields | config
        )
    return configs
