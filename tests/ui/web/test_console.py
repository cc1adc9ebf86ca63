"""A receptionist's jobs in Chromium, and the API's, against a real daemon on each backend."""

import csv
import io
import json
import re
import time
import zipfile

import pytest
lazy from playwright.sync_api import expect

from footfall.daemon.definitions.problems import Problem, ProblemState
from footfall.daemon.gallery.accounts import AccountKind, AccountRepository, Role
from footfall.daemon.gallery.credentials import CredentialRepository
from footfall.daemon.gallery.door_health import HealthReporter
from footfall.daemon.gallery.event_log import EventLog, LogEntry
from footfall.daemon.gallery.review import ReviewStore

MARKUP_NAME = '=<img src=x onerror="alert(1)"> O\'Neil/李'


def click_button(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def click_link(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def check_page_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def open_person(page, name):
    click_link(page, "People")
    page.get_by_label("Search").fill(name)
    expect(page.locator(".person")).to_have_count(1)
    page.locator(".person a").click()
    expect(page.get_by_role("heading", name="Cards")).to_be_visible()
    check_page_fits(page)


def list_changes(site, person):
    kinds = (
        "enrolled",
        "issued",
        "revoked",
        "consent",
        "access",
        "suspended",
        "resumed",
        "renamed",
        "exported",
    )
    entries = EventLog(site.config.gallery).iter_entries(kinds=kinds, person=person)
    return [(entry.kind, entry.actor) for entry in entries]


def test_today_shows_health_and_events_as_they_happen_and_an_alert_is_acknowledged(site, sign_in):
    credentials = CredentialRepository(site.config.gallery)
    credentials.add_card("Cara Diaz", "61234")
    credentials.add_card("Lost Lou", "62345")
    credentials.revoke_cards("Lost Lou", lost_s=0)
    page = sign_in("operator")
    expect(page.locator(".door")).to_contain_text(["front door"])

    def present_card(number, text):
        """Present it again if a loaded machine made it stale, or the door had not synchronised."""
        for _ in range(20):
            site.present_card(number)
            try:
                return expect(page.locator("#events")).to_contain_text(text, timeout=4000)
            except AssertionError:
                pass
        pytest.fail(page.locator("#events").inner_text())

    problem = Problem("mat", ProblemState.LOST, "no data. Check its cable.")
    HealthReporter(site.config.gallery, "back door").report_problems([problem])
    present_card("62345", re.compile(r"Denied\s+Lost Lou\s+the card was reported lost"))
    alert = page.locator("#alerts li").first
    alert.get_by_label("Note").fill("<b>found</b> it in her coat")
    EventLog(site.config.gallery).add_entries(
        LogEntry(time.time(), "back door", "Cara Diaz", "match", direction="in")
    )
    present_card("61234", re.compile(r"Admitted\s+Cara Diaz\s+by card"))
    expect(page.locator("#inside")).to_contain_text("Cara Diaz")
    expect(page.locator(".door.bad").last).to_contain_text("The mat is lost. No data. Check its cable.")
    check_page_fits(page)

    click_button(alert, "Acknowledge")  # the note has survived the refreshes
    expect(page.get_by_role("status")).to_have_text("The alert is acknowledged.")
    expect(page.locator("#events")).to_contain_text(
        re.compile("by operator, .*: <b>found</b> it in her coat")
    )
    page.locator("#inside h2 + a").click()
    expect(page.get_by_role("listitem").filter(has_text="Cara Diaz")).to_contain_text("back door")


def test_events_are_filtered_paged_and_exported(site, sign_in):
    CredentialRepository(site.config.gallery).add_card(MARKUP_NAME, "63456")
    noon_s = time.mktime((2026, 3, 2, 12, 0, 0, 0, 0, -1))
    EventLog(site.config.gallery).add_entries(
        *(LogEntry(noon_s + index, "lab", MARKUP_NAME, "credential", kind="admit") for index in range(60)),
        LogEntry(noon_s, "lab", "Ann Lee", "credential", kind="admit"),
        LogEntry(noon_s, "lab", MARKUP_NAME, "expired", kind="deny"),
        LogEntry(noon_s, "yard", MARKUP_NAME, "credential", kind="admit"),
        *(
            LogEntry(noon_s + days * 86_400, "lab", MARKUP_NAME, "credential", kind="admit")
            for days in (-1, 1)
        ),
    )
    page = sign_in("viewer")
    click_link(page, "Events")
    page.get_by_label("Person").fill("o'neil")
    expect(page.locator("#names option")).to_have_text([MARKUP_NAME])
    page.get_by_label("Door").select_option("lab")
    page.get_by_label("Kind").select_option("Admitted")
    for label in ("From", "Through"):
        page.get_by_label(label).fill("2026-03-02")
    click_button(page, "Filter")
    expect(page.locator(".event a")).to_have_text([MARKUP_NAME] * 50)
    check_page_fits(page)
    click_link(page, "Older")
    expect(page.locator(".event")).to_have_count(10)

    with page.expect_download() as download:
        click_link(page, "Export CSV")
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert [(row["event"], row["person"]) for row in rows] == [("admit", f"'{MARKUP_NAME}")] * 60
    assert ("exported", "web user viewer") in list_changes(site, None)


def test_person_is_added_edited_exported_and_forgotten(site, sign_in):
    page = sign_in("admin")
    urls = []
    page.on("request", lambda sent: urls.append(sent.url))
    click_link(page, "People")
    click_link(page, "Add a person")
    page.get_by_label("Name").fill("Dan Wu")
    page.get_by_label("Card number").fill("987654321")
    click_button(page, "Add")
    expect(page.locator("#state")).to_contain_text("Card only")
    open_person(page, "987654321")

    page.get_by_label("Card number").fill("not a number")
    click_button(page, "Add card")
    expect(page.get_by_role("alert")).to_contain_text("card number")
    page.get_by_label("Card number").fill("876543219")
    click_button(page, "Add card")
    cards = page.get_by_role("region", name="Cards").get_by_role("listitem")
    click_button(cards.first, "Revoke")
    expect(cards.first).to_contain_text("***21 Revoked")
    click_button(cards.last, "Lost…")
    click_button(cards.last, "Report lost")
    expect(cards.last).to_contain_text("***19 Lost")
    assert not re.search("987654321|876543219", " ".join([page.content(), *urls]))

    access = page.get_by_role("region", name="Access")
    click_button(page, "Record consent")
    expect(access).to_contain_text("Has consented")
    page.get_by_label("Last day of access").fill("2099-06-30")
    click_button(page, "Set expiry")
    expect(access).to_contain_text("Access ends after 2099-06-30")
    click_button(page, "Choose doors…")
    page.get_by_label("front door").check()
    click_button(page, "Save doors")
    expect(access).to_contain_text("May use front door")
    click_button(page, "Suspend")
    expect(page.locator("#state")).to_contain_text("Suspended")
    click_button(page, "Resume")
    expect(page.locator("#state")).to_contain_text("Needs steps")
    page.get_by_role("textbox", name="Name", exact=True).fill("Daniel Wu")
    click_button(page, "Rename")
    expect(page.get_by_role("heading", level=1)).to_have_text("Daniel Wu")

    with page.expect_download() as download:
        click_button(page, "Export their data")
    assert "Daniel Wu" in zipfile.ZipFile(download.value.path()).read("index.html").decode()
    kinds = "enrolled issued issued revoked revoked consent access access suspended resumed renamed exported"
    assert list_changes(site, "Daniel Wu") == [(kind, "web user admin") for kind in kinds.split()]
    click_button(page, "Forget")
    expect(page.get_by_role("status")).to_contain_text("erased")
    assert "Daniel Wu" not in CredentialRepository(site.config.gallery).list_names()


def test_card_list_is_imported_whole_or_not_at_all(site, sign_in):
    page = sign_in("admin")
    click_link(page, "People")
    click_link(page, "Import")
    lines = ["Name;Card number;Shoe size", *(f"Gäst {index:02};{70_000 + index};40" for index in range(55))]
    for extra_lines, role, expected in (
        (["Gäst 99;7x;40"], "alert", "Line 57"),
        ([], "status", re.compile(r"People: 55 new.*not used: Shoe size", re.DOTALL)),
    ):
        content = "\n".join(lines + extra_lines).encode("cp1252")
        page.get_by_label("File").set_input_files(
            {"name": "list.csv", "mimeType": "text/csv", "buffer": content}
        )
        page.get_by_label("Encoding").select_option("windows-1252")
        click_button(page, "Import")
        expect(page.get_by_role(role)).to_contain_text(expected)
    click_link(page, "People")
    page.get_by_label("Search").fill("gast")
    expect(page.locator(".pager")).to_contain_text("1 to 50 of 55")
    click_link(page, "Next")
    expect(page.locator(".person a")).to_have_text([f"Gäst {index}" for index in range(50, 55)])


def test_unmatched_walk_is_kept_and_assigned_after_a_live_enrolment(site, sign_in, wait_until):
    def cross_mat():
        final_count = len(site.events.get_final_identities())
        site.cross_mat(2)
        wait_until(lambda: len(site.events.get_final_identities()) > final_count)

    store = ReviewStore(site.config.gallery)
    for _ in range(2):
        cross_mat()
    page = sign_in("operator")
    click_link(page, "People")
    click_link(page, "Enrol live")
    page.get_by_label("Name").fill("Ann Lee")
    click_button(page, "Start")
    expect(page.get_by_role("alert")).to_contain_text("Ann Lee already exists")
    page.get_by_label("Name").fill("Ben Okafor")
    click_button(page, "Start")
    progress = page.locator("#enrolment section")
    expect(progress).to_contain_text("0 of 10 steps")
    cross_mat()
    expect(progress).to_contain_text(re.compile(r"[1-9] of 10 steps"))
    with site.open_api() as api:
        while (state := api.get("/enrolment").json()["state"]) != "done":
            assert state in ("walking", "saving")
            if state == "walking":
                cross_mat()
    expect(progress).to_contain_text("Ben Okafor is enrolled")
    assert list_changes(site, "Ben Okafor") == [("enrolled", "web user operator, client of front door")]

    wait_until(lambda: len(store.list_walks()) >= 2)
    click_link(page, "Review")
    expect(page.get_by_role("main")).to_contain_text("kept for 7 days")
    walks = page.get_by_role("article")
    walk_count = walks.count()
    expect(walks.last.get_by_role("img")).to_have_js_property("naturalHeight", 176)
    check_page_fits(page)
    for name, role, expected in (("Ann Lee", "alert", "not added"), ("Ben Okafor", "status", "was added")):
        walks.last.get_by_label("This was").fill(name)
        click_button(walks.last, "Assign")
        expect(page.get_by_role(role)).to_contain_text(expected)
    click_button(walks.last, "Discard")
    expect(walks).to_have_count(walk_count - 2)

    open_person(page, "okafor")
    expect(page.locator("#state")).to_contain_text("Hands-free")
    batches = page.get_by_role("region", name="Steps").get_by_role("listitem")
    expect(batches).to_contain_text(["Assigned", "Enrolled live"])
    click_button(batches.first, "Remove")
    expect(batches).to_have_count(1)


def test_session_ends_with_a_logout_or_any_change_to_its_account(site, sign_in):
    accounts = AccountRepository(site.config.gallery)
    accounts.add_user("sam", Role.OPERATOR, site.password)
    page, other_page = sign_in("sam"), sign_in("Sam")
    click_link(page, "sam")
    page.get_by_label("Current password").fill(site.password)
    for label in ("New password", "Repeat it"):
        page.get_by_label(label).fill("another pass phrase")
    click_button(page, "Change password")
    expect(page.get_by_role("status")).to_contain_text("changed")
    expect(other_page).to_have_url("/login")  # by its refresh

    cookies = page.context.cookies()
    click_button(page, "Sign out")
    expect(page).to_have_url("/login")
    page.context.add_cookies(cookies)
    assert page.goto("/people").url.endswith("/login")
    for change_account in (
        lambda: accounts.set_role("sam", Role.VIEWER),
        lambda: accounts.remove_account(AccountKind.USER, "sam"),
    ):
        page = sign_in("sam", "another pass phrase")
        assert page.goto("/people").url.endswith("/people")
        change_account()
        assert page.reload().url.endswith("/login")


def test_api_does_the_same_jobs_and_describes_them(site):
    with site.open_api() as api:
        created = api.post("/people", json={"person": "Eve Park", "number": "64567", "consent": True})
        assert created.status_code == 201 and "64567" not in created.text
        url = f"/people/{created.json()['person']['id']}"
        assert api.post("/people", json={"person": "Eve Park", "number": "1"}).status_code == 400
        changed = api.patch(url, json={"suspended": True, "doors": ["lab"], "expires": "2099-01-31"}).json()
        assert api.get("/people", params={"name": "park"}).json() == {
            "people": [changed["person"]],
            "total": 1,
        }
        assert (changed["person"]["hands_free"], changed["person"]["doors"]) == ("denied", ["lab"])
        assert api.get("/people", params={"name": "64567"}).json()["total"] == 0
        assert api.post("/cards/search", json={"number": "64567"}).json()["total"] == 1
        assert api.post("/cards/import", content="name,card\nEve Park,65678\n").json()["new_cards"] == 1
        card_url = f"{url}/cards/{changed['cards'][0]['credential_id']}"
        assert api.post(f"{card_url}/revocation", json={"lost_since": "2027-01-01"}).json()["state"] == "lost"
        assert api.delete(f"{url}/batches/learnt").status_code == 204

        EventLog(site.config.gallery).add_entries(
            LogEntry(time.time(), "lab", "Eve Park", "watchlist", kind="alert")
        )
        alert = api.get("/alerts").json()["events"][0]
        acknowledged = api.post(f"/alerts/{alert['id']}/acknowledgement", json={"note": "seen"}).json()
        assert acknowledged["acknowledgement"]["actor"] == "web token admin"
        query = {"person": "Eve Park", "kind": ["alert", "issued"]}
        assert [event["event"] for event in api.get("/events", params=query).json()["events"]] == [
            "alert",
            "issued",
            "issued",
        ]
        assert len(api.get("/events.csv", params=query).text.splitlines()) == 4

        for response in (
            api.patch(url, json={"suspend": True}),
            api.patch(url, json={"person": "a\0b"}),
            api.patch(url, content=b"{"),
            api.get("/people", params={"limit": 10**6}),
            api.get("/events", params={"since": "yesterday"}),
            api.get("/events", params={"before": "0"}),
            api.get("/people/%00"),
            api.delete(f"/walks/{2**70}"),
        ):
            assert response.status_code == 400 and response.json()["detail"], response.url
        assert api.patch(url, json={"person": "x" * 20_000}).status_code == 413
        assert [api.delete(url).status_code, api.get(url).status_code] == [204, 404]
        description = api.get("/openapi.json").json()
    assert "role admin" in description["paths"]["/api/v1/people/{person_id}"]["delete"]["description"]
    assert "hands_free" in json.dumps(description["components"]["schemas"])
