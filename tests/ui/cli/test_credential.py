"""`footfall credential`, `people` and `export`, as an administrator uses them."""

import csv
import io
import json
import stat
import time
import zipfile
from datetime import datetime

import numpy as np
import pytest
from click.testing import CliRunner

from footfall.daemon.gallery import Gallery
from footfall.daemon.gallery.access_list import AccessList
from footfall.daemon.gallery.card_import import CardImporter
from footfall.daemon.gallery.directory import PersonDirectory
from footfall.daemon.gallery.event_log import EventLog, LogEntry
from footfall.daemon.gallery.learning.learner import Learner
from footfall.drivers.common.system import WINDOWS
from footfall.drivers.errors import InputError
from footfall.drivers.readers import read
from footfall.ui.cli.main import footfall
from footfall.ui.services.card_list.reader import parse_card_list

CLEAN_LIST = """name,card number,expires,consent,doors
Ann Lee,123:40001,2031-06-30,yes,north;lab
Åsa Ødegård,123:40002,,no,
"""


@pytest.fixture
def gallery_path(tmp_path):
    return tmp_path / "gallery"


@pytest.fixture
def run_command(gallery_path):
    def run_json_command(*arguments, stdin=None):
        arguments = [*map(str, arguments), "--gallery", str(gallery_path), "--json"]
        result = CliRunner().invoke(footfall, arguments, stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return [json.loads(line) for line in result.stdout.splitlines()]

    return run_json_command


@pytest.fixture
def import_list(run_command, tmp_path):
    def import_text(text):
        (path := tmp_path / "cards.csv").write_text(text, "utf-8")
        return run_command("credential", "import", path)[0]

    return import_text


def parse_cardholders(data, **options):
    cardholders = parse_card_list(data.encode() if isinstance(data, str) else data, **options).cardholders
    return [(holder.name, holder.changes, [card.number for card in holder.cards]) for holder in cardholders]


def test_cards_are_added_changed_and_revoked_with_masked_numbers(run_command):
    (added,) = run_command("credential", "add", "Ann", "--consent", "--door", "lab", stdin="0040001\n")
    assert (added["card"], added["state"], added["consent"], added["doors"]) == (
        "***01",
        "valid",
        True,
        ["lab"],
    )
    assert run_command("credential", "list") == [added]
    assert run_command("credential", "list", "Ann", "--show-numbers")[0]["card"] == "40001"
    (access,) = run_command(
        "credential", "set", "Ann", "--no-consent", "--door", "all", "--expires", "2020-01-31"
    )
    assert (access["consent"], access["doors"], access["expires"][:19]) == (
        False,
        None,
        "2020-02-01T00:00:00",
    )
    assert run_command("credential", "list")[0]["state"] == "expired"
    (revoked,) = run_command("credential", "revoke", "Ann", "40001", "--lost-since", "2020-01-02")
    assert (revoked["state"], revoked["lost"][:10]) == ("lost", "2020-01-02")


@pytest.mark.parametrize(
    "data",
    [
        CLEAN_LIST.encode("utf-16"),
        "\ufeffCardholder report\r\n\r\n" + CLEAN_LIST.replace("\n", "\r\n,,,,\r\n") + "Total,2\r\n",
        "sep=;\nSurname;First Name;FC;Card #;Valid Until;CONSENT;Doors;Department\n"
        'Lee;Ann;123;0040001;30.06.2031;TRUE;"lab, north";R&D\nØdegård ;Åsa;123;40002,0;never;FALSE;;\n',
        "Full Name\tSite Code\tBadge ID\tExpiration Date\tConsent (Y/N)\tStations\n"
        'Ann  Lee\t123\t="40001"\t6/30/2031\tY\tnorth|lab\nÅsa Ødegård\t123\t\'40002\t12/31/9999\tN\n',
        CLEAN_LIST.replace("2031-06-30", "30-Jun-31"),
        CLEAN_LIST.replace("2031-06-30", '"July 1, 2031 12:00 AM"'),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(data):
    expected = parse_cardholders(CLEAN_LIST)
    assert expected[0][1].expires_s == datetime(2031, 7, 1).timestamp()
    assert parse_cardholders(data) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Ann,40001\n", "no line has the headings"),
        ("name,card\n", "no line has both"),
        ("name,card\nAnn,4.0001E+14\n", "line 2: a spreadsheet has rounded"),
        ("name,card\nAnn,40001X\n", "line 2: a card number must"),
        ("name,card\nLee, Ann,40001\n", "line 2 has more cells"),
        ("name,card\nAnn,40001\nBen,040001\n", "lines 2 and 3 give one card to Ann and to Ben"),
        ("name,card,expires\nAnn,40001,01/02/2031\n", "line 2: .*--date-order"),
        ("name,card,expires\nAnn,1,40001\n", "line 2: the expiry is not a date"),
        ("name,card,consent\nAnn,1,40001\n", "line 2: .*neither yes nor no"),
        ("name,card,status\nAnn,1,40001\n", "line 2: .*not understood"),
        ("name,card,consent\nAnn,1,yes\nAnn,40001,no\n", "line 3 contradicts"),
    ],
)
def test_an_ambiguous_list_is_refused_without_quoting_a_number(text, message):
    with pytest.raises(InputError, match=message) as error:
        parse_cardholders(text)
    assert "40001" not in str(error.value)


def test_options_settle_the_encoding_and_the_date_order():
    data = "name,card,expires\nÅsa,1,01/02/2031\n".encode("cp1252")
    with pytest.raises(InputError, match="--encoding"):
        parse_cardholders(data)
    ((name, changes, _),) = parse_cardholders(data, encoding="windows-1252", date_order="mdy")
    assert (name, changes.expires_s) == ("Åsa", datetime(2031, 1, 3).timestamp())


def test_namesakes_are_told_apart_by_their_ids():
    cardholders = parse_cardholders(
        "employee no,name,card 1,card 2\n17,Ann,1,2\n52,Ann,3,0\n9,Ben,4,\n9,Ben,5,\n"
    )
    assert [(name, numbers) for name, _, numbers in cardholders] == [
        ("Ann (17)", ["1", "2"]),
        ("Ann (52)", ["3"]),
        ("Ben", ["4", "5"]),
    ]


def test_each_card_keeps_its_own_expiry(import_list, gallery_path):
    import_list("name,card,expires\nAnn,1,2020-01-01\nAnn,2,\n")
    access_list = AccessList.from_location(gallery_path, "north")
    assert [access_list.find_card(number, time.time()).deny_reason for number in "12"] == ["expired", None]


def test_an_outdated_list_undoes_no_revocation_or_withdrawal(import_list, run_command):
    report = import_list(CLEAN_LIST)
    assert (report["new_people"], report["new_cards"]) == (2, 2)
    run_command("credential", "revoke", "Åsa Ødegård")
    run_command("credential", "set", "Ann Lee", "--no-consent")
    expected = run_command("credential", "list")
    report = import_list(CLEAN_LIST)
    assert (report["still_revoked"], report["still_without_consent"]) == (["Åsa Ødegård"], ["Ann Lee"])
    assert run_command("credential", "list") == expected


def test_inactive_cards_are_revoked_and_their_holder_is_suspended(import_list, run_command):
    import_list("name,card\nAnn,1\nBen,2\nCy,3\nDee,4\n")
    report = import_list(
        "name,card,status\nAnn,1,Inactive\nBen,2,Lost\nCy,3,Disabled\nCy,5,Active\nEve,6,no\n"
    )
    assert (report["revoked_cards"], report["suspended"], report["new_people"]) == (3, ["Ann"], 0)
    states = [card["state"] for card in run_command("credential", "list")]
    assert states == ["revoked", "lost", "revoked", "valid", "valid"]


def test_a_failed_import_changes_nothing(import_list, run_command):
    import_list("name,card\nAnn,1\n")
    with pytest.raises(InputError, match="line 3: Ann holds that card"):
        import_list("name,card\nBen,2\nCy,1\n")
    assert [person["person"] for person in run_command("people")] == ["Ann"]


def test_people_are_searched_in_pages_with_their_hands_free_state(gallery_path, simulate_walks):
    text = CLEAN_LIST + "".join(f"Person {index:03},{index + 1},2020-01-01,,\n" for index in range(120))
    CardImporter(gallery_path).import_cardholders(parse_card_list(text.encode()).cardholders)
    Gallery(gallery_path).enroll({"Ben": simulate_walks(1)})
    directory = PersonDirectory(gallery_path)

    def search_states(text, **options):
        page = directory.search_people(text, **options)
        return page.match_count, {person.record.name: person.hands_free_state for person in page.people}

    assert search_states("", limit=3) == (
        123,
        {"Ann Lee": "learning", "Åsa Ødegård": "needs steps", "Ben": "ready"},
    )
    assert search_states("person", offset=119) == (120, {"Person 119": "denied"})
    assert search_states("ØDEGARD asa") == search_states("40002") == (1, {"Åsa Ødegård": "needs steps"})
    assert search_states("%") == (0, {})
    EventLog(gallery_path).add_entries(
        LogEntry(1, "north", "Ben", "footsteps", kind="admit"),
        LogEntry(2, "north", "Ben", "credential", kind="admit"),
    )
    assert (directory.find_last_hands_free_s("Ben"), directory.find_last_hands_free_s("Ann Lee")) == (1, None)


def test_export_has_all_of_one_persons_data_and_nobody_elses(
    run_command, gallery_path, simulate_walks, tmp_path
):
    name, walks, gallery = "<b>Ann</b>", simulate_walks(1, 6), Gallery(gallery_path)
    gallery.enroll({name: walks[:5], "Benedict": simulate_walks(2)})
    run_command("credential", "add", name, "564738291")
    run_command("credential", "revoke", name)
    run_command("credential", "add", "Benedict", "564738291")
    run_command("credential", "add", name, "918273645", "--consent")
    rights = AccessList.from_location(gallery_path, "north").find_card("918273645", 0)
    Learner(gallery, "north").learn_walk(walks[5], rights, time.time(), gallery.cascade())
    run_command("export", name, "-o", output_path := tmp_path / "ann.zip")

    assert WINDOWS or stat.S_IMODE(output_path.stat().st_mode) == 0o600
    with zipfile.ZipFile(output_path) as archive:
        person, page = json.loads(archive.read("person.json")), archive.read("index.html").decode()
        entries = list(csv.DictReader(io.StringIO(archive.read("log.csv").decode())))
        assert sum(member.endswith(".png") for member in archive.namelist()) == page.count("<img") == 12
        frames = read(archive.extract("pending/1/1-left.npz", tmp_path))
    np.testing.assert_array_equal(frames.pressure_kpa, walks[5].footprints[0].step.pressure_kpa)
    assert [card["card"] for card in person["cards"]] == ["***91", "918273645"] and person["consent"]
    assert [entry["event"] for entry in entries] == ["enrolled", "issued", "revoked", "consent", "issued"]
    assert "<b>" not in page and "Benedict" not in page + str(person) + str(entries)
    assert [entry.person for entry in EventLog(gallery_path).iter_entries(kinds=["exported"])] == [name]
    with pytest.raises(InputError, match="exists"):
        run_command("export", name, "-o", output_path)
