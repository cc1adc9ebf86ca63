"""`footfall identify` on walk files that hold a date and a card."""

from datetime import datetime

import numpy as np
import pytest

from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.credentials import AccessChanges, CredentialRepository
from footfall.drivers.errors import InputError
from footfall.drivers.readers.stored_cards import read_stored_cards
from footfall.hardware_sim.people import person
from footfall.hardware_sim.walks import walk


def save_walk(path, seed=1, **strings):
    mat = walk(person(seed), np.random.default_rng(list(path.name.encode()))).mat
    np.savez_compressed(path, pressure_kpa=mat.pressure_kpa, pitch_mm=mat.pitch_mm, rate_hz=100, **strings)
    return path


def list_outcomes(events, path):
    return [
        event.get("reason") or event.get("kind") or event["method"]
        for event in events
        if event["source"] == str(path) and event["event"] in ("admit", "deny", "alert")
    ]


def test_learning_turns_a_card_holder_hands_free_until_their_access_expires(footfall, tmp_path):
    gallery_path = tmp_path / "gallery"
    expires_s = datetime.fromisoformat("2020-03-20T00:00Z").timestamp()
    CredentialRepository(gallery_path).add_card(
        "Ann", "40001", AccessChanges(has_consent=True, expires_s=expires_s)
    )
    visits = [(day, 1, "040001") for day in range(1, 6)] + [
        (6, 1, ""),
        (7, 2, "40001"),
        (8, 2, "7"),
        (21, 1, ""),
    ]
    paths = [
        save_walk(tmp_path / f"{30 - day}.npz", seed, recorded_at=f"2020-03-{day:02}T08:00Z", credential=card)
        for day, seed, card in visits
    ]
    events = footfall.run_json("identify", "--gallery", gallery_path, *paths[:5])
    assert [list_outcomes(events, path) for path in paths[:5]] == [["credential"]] * 5
    assert not Gallery(gallery_path).list_batches("Ann")

    events = footfall.run_json("identify", "--learn", "--gallery", gallery_path, *paths)
    outcomes = [list_outcomes(events, path) for path in paths]
    assert outcomes[:3] == [["credential"]] * 3
    assert outcomes[5:] == [["footsteps"], ["credential", "borrowed_card"], ["unknown_card"], ["expired"]]
    assert (
        "admit Ann (hands-free)"
        in footfall("identify", "--learn", "--gallery", gallery_path, paths[5]).stdout
    )


@pytest.mark.parametrize("credential", ["40001", " 040001 ", b"40001", ["40001"], 40001])
def test_card_number_is_read_however_it_was_saved(tmp_path, credential):
    np.savez(tmp_path / "walk.npz", pressure_kpa=np.zeros((1, 1, 1)), credential=credential)
    stored = read_stored_cards([tmp_path / "walk.npz"])
    assert stored.final_number == "40001" and "40001" not in repr(stored)


@pytest.mark.parametrize(
    ("strings", "message"),
    [
        ({"recorded_at": "1 March"}, "ISO 8601"),
        ({"credential": "40001x"}, "card number"),
        ({"credential": ["40001", "40002"]}, "one short string"),
        ({"credential": np.array("40001", object)}, "one short string"),
    ],
)
def test_invalid_string_is_rejected_without_being_quoted(tmp_path, strings, message):
    np.savez(tmp_path / "walk.npz", pressure_kpa=np.zeros((1, 1, 1)), **strings)
    with pytest.raises(InputError, match=f"walk.npz: .*{message}") as raised:
        read_stored_cards([tmp_path / "walk.npz"])
    assert "40001" not in str(raised.value).partition("walk.npz")[2]
