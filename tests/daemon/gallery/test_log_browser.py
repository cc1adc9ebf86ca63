import itertools
import time

import pytest

from footfall.daemon.definitions.problems import Problem, ProblemState
from footfall.daemon.gallery import door_health
from footfall.daemon.gallery.event_log import LOG_ENTRY_KINDS, EventLog, LogEntry
from footfall.daemon.gallery.log_browser import LogBrowser, LogFilter
from footfall.daemon.gallery.person_repository import PersonRepository
from footfall.drivers.errors import InputError

ALERTS = LogFilter(kinds=["alert"])


@pytest.fixture
def browser(location, add_names):
    add_names(location, "Ann", "Bob")
    combinations = itertools.product(("admit", "alert", "deny"), ("north", "south"), ("Ann", "Bob", None))
    EventLog(location).add_entries(
        *(
            LogEntry(1000.1 + index % 5, station, person, "", kind=kind, walk=index)
            for index, (kind, station, person) in enumerate(combinations)
        )
    )
    return LogBrowser(location, actor="alice")


def test_pages_of_every_filter_equal_the_reversed_listing(browser, location):
    for kinds, person, station, (since_s, until_s) in itertools.product(
        (LOG_ENTRY_KINDS, ["alert", "deny"]),
        (None, "Ann", "Eve"),
        (None, "south"),
        [(None, None), (1001.1, 1004.1)],
    ):
        options = {
            "kinds": kinds,
            "person": person,
            "station": station,
            "since_s": since_s,
            "until_s": until_s,
        }
        pages = [browser.fetch_page(LogFilter(**options), limit=4)]
        while pages[-1].next_id:
            pages.append(browser.fetch_page(LogFilter(**options), limit=4, before_id=pages[-1].next_id))
        expected = list(EventLog(location).iter_entries(**options))[::-1]
        assert [item.entry for page in pages for item in page.items] == expected, options
    assert browser.list_stations() == ["north", "south"]


def test_alert_is_acknowledged_once_and_the_note_is_forgotten_with_its_person(browser, location):
    alert = next(item for item in browser.fetch_page(ALERTS, limit=9).items if item.entry.person == "Ann")
    with pytest.raises(InputError, match="at most 500"):
        browser.acknowledge_alert(alert.id, "x" * 501)
    acknowledgement = browser.acknowledge_alert(alert.id, " her\nvisitor ").acknowledgement
    assert (acknowledgement.actor, acknowledgement.reason) == ("alice", "her visitor")
    open_ids = [item.id for item in browser.fetch_page(ALERTS, limit=9, only_open=True).items]
    assert len(open_ids) == 5 and alert.id not in open_ids
    with pytest.raises(InputError, match="alice has already acknowledged"):
        browser.acknowledge_alert(alert.id, "")
    for other_id in (
        browser.fetch_page(LogFilter(kinds=["admit"]), limit=1).next_id,
        "1.0_" + "9" * 19,
        "nan",
    ):
        with pytest.raises(InputError, match=r"not in the event log|not the `id`"):
            browser.acknowledge_alert(other_id, "")

    PersonRepository(location).forget("Ann")
    assert list(EventLog(location).iter_entries(kinds=["acknowledged"])) == []


def test_door_that_stops_reporting_has_a_problem_and_is_later_dropped(location, wait_until, monkeypatch):
    problems = [Problem("mat", ProblemState.LOST, "check its cable")]
    door_health.HealthReporter(location, "north").report_problems(problems)
    (health,) = wait_until(lambda: door_health.fetch_door_health(location))
    assert (health.station, health.problems) == ("north", problems)
    monkeypatch.setattr(time, "time", lambda: health.unix_s + door_health.MAX_REPORT_AGE_S + 1)
    assert door_health.fetch_door_health(location)[0].problems == [door_health.NO_REPORT]
    monkeypatch.setattr(time, "time", lambda: health.unix_s + door_health.RETIRED_AFTER_S + 1)
    assert door_health.fetch_door_health(location) == []
