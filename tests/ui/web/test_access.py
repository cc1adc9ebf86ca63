"""Who may send which request, and what the server does when it cannot listen."""

import re
import shutil
import socket
import ssl
import subprocess

import pytest

from footfall.daemon.config import load
from footfall.daemon.definitions.settings import Config
from footfall.daemon.definitions.web_settings import WebSettings
from footfall.daemon.gallery.accounts import AccountKind, AccountRepository, Role
from footfall.daemon.station import Station
from footfall.drivers.errors import InputError

litestar_testing = pytest.importorskip("litestar.testing", reason="the extra `web` is not installed")
import httpx  # noqa: E402

from footfall.ui.web import security  # noqa: E402
from footfall.ui.web.app import create_app  # noqa: E402

PASSWORD = "a long pass phrase"
PUBLIC_ROUTES = {"GET /static/0", "GET /login", "POST /login"}
VIEWER_WRITES = {"POST /logout", "POST /account", "POST /people"}
OPERATOR_READS = {"GET /add", "GET /enrol", "GET /review/0/image", "GET /api/v1/walks/0/image"}
ADMIN_ROUTES = {
    "GET /import",
    "POST /import",
    "POST /people/0/export",
    "POST /people/0/forget",
    "POST /api/v1/cards/import",
    "POST /api/v1/people/0/export",
    "DELETE /api/v1/people/0",
}


def get_expected_role(route):
    """Reading needs a viewer and writing an operator, unless one of the sets above has `route`."""
    if route in ADMIN_ROUTES or route.startswith("OPTIONS"):
        return Role.ADMIN
    is_reading = route.startswith("GET") and route not in OPERATOR_READS
    return Role.VIEWER if is_reading or route in VIEWER_WRITES else Role.OPERATOR


@pytest.fixture(scope="module")
def account_gallery(tmp_path_factory):
    path = tmp_path_factory.mktemp("accounts") / "gallery"
    for role in Role:
        AccountRepository(path).add_user(role, role, PASSWORD)
    return path


@pytest.fixture
def config(account_gallery, tmp_path):
    return Config(gallery=shutil.copy(account_gallery, tmp_path / "gallery"), web=WebSettings())


@pytest.fixture
def app(config):
    return create_app(config, lambda: None)


@pytest.fixture
def open_client(app, monkeypatch):
    """`open_client()` returns a new browser's connection to one application, with no socket."""
    monkeypatch.setattr("footfall.ui.web.api.doors._send_command", lambda *_: None)

    def create_client():
        client = litestar_testing.TestClient(app, base_url="http://127.0.0.1:9780")
        client.follow_redirects = False
        client.headers["x-csrftoken"] = re.search(r'_csrf_token" value="(\w+)', client.get("/login").text)[1]
        return client

    return create_client


def sign_in(client, name, password=PASSWORD):
    return client.post("/login", data={"name": name, "password": password})


def test_every_route_refuses_a_missing_or_lesser_role(app, open_client, config):
    accounts = AccountRepository(config.gallery)
    routes = {
        f"{method} {re.sub(r'{.*?}', '0', route.path)}"
        for route in app.application.routes
        for method in route.methods
    }
    assert routes > PUBLIC_ROUTES | VIEWER_WRITES | OPERATOR_READS | ADMIN_ROUTES
    for role in (None, *Role):
        browser, program = open_client(), open_client()
        if role:
            sign_in(browser, role)
            program.headers["Authorization"] = f"Bearer {accounts.create_token(role, role)}"
        for route in sorted(routes - PUBLIC_ROUTES, key=lambda route: route == "POST /logout"):
            is_api = "/api/" in route
            client, other_client = (program, browser) if is_api else (browser, program)
            refusal = (401, None) if is_api else (303, "/login")
            responses = [sender.request(*route.split()) for sender in (other_client, client)]
            other_result, result = ((reply.status_code, reply.headers.get("location")) for reply in responses)
            assert other_result == refusal, route
            if not role:
                assert result == refusal, route
            elif not role.includes_role(get_expected_role(route)):
                assert result == (403, None), (route, role)
            elif route != "POST /logout":
                assert result != refusal and result[0] not in (403, 500), (route, role)


def test_requests_from_other_sites_are_refused(open_client):
    client = open_client()
    sign_in(client, "admin")
    form = {"person": "Ann", "number": "40001"}
    for host, status_code in (
        ("[::1]:8000", 200),
        ("127.0.0.1", 200),
        ("localhost.example.org:9780", 421),
        ("[", 421),
    ):
        assert client.get("/login", headers={"Host": host}).status_code == status_code
    assert client.post("/add", data=form, headers={"Sec-Fetch-Site": "same-site"}).status_code == 403
    response = client.post(
        "/add", data=form | {"number": "?"}, headers={"Referer": "http://localhost//example.org"}
    )
    assert response.headers["location"] == "/example.org"
    del client.headers["x-csrftoken"]
    assert client.post("/add", data=form).status_code == 403
    response = client.get("/people")
    assert "Nobody has been added" in response.text
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_login_renews_the_session_id_and_the_session_expires(open_client, monkeypatch):
    client = open_client()
    assert [name for name in client.cookies if "session" in name] == []
    cookies = [sign_in(client, "viewer").headers["set-cookie"] for _ in range(2)]
    assert cookies[0] != cookies[1] and "HttpOnly" in cookies[0]
    assert open_client().get("/", headers={"Cookie": cookies[0].partition(";")[0]}).status_code == 303
    assert client.get("/").status_code == 200
    monkeypatch.setattr(security, "SESSION_LIFETIME_S", -1)
    sign_in(client, "viewer")
    assert client.get("/").status_code == 303


def test_login_attempts_and_sizes_are_limited(open_client, monkeypatch):
    monkeypatch.setattr(security, "MAX_ATTEMPTS_PER_NAME", 2)
    monkeypatch.setattr(security, "MAX_ATTEMPTS_PER_ADDRESS", 3)
    client = open_client()
    assert sign_in(client, "admin", "x" * 20_000).status_code == 413
    attempts = [("admin", "wrong"), ("ADMIN", "wrong"), ("admin", PASSWORD), ("viewer", PASSWORD)]
    attempts += [("nobody", PASSWORD), ("viewer", PASSWORD)]
    assert [sign_in(client, *attempt).status_code for attempt in attempts] == [403, 403, 429, 303, 403, 429]
    monkeypatch.setattr(security, "LOGIN_WINDOW_S", 0)
    assert sign_in(client, "admin").status_code == 303


def test_viewer_cannot_test_card_numbers_and_nobody_gets_in_without_the_gallery(open_client, config):
    viewer, operator = open_client(), open_client()
    sign_in(viewer, "viewer"), sign_in(operator, "operator")
    operator.post("/add", data={"person": "Ann Lee", "number": "40001"})
    assert [
        "Ann Lee" in client.post("/people", data={"text": "40001"}).text for client in (viewer, operator)
    ] == [False, True]
    config.gallery.write_bytes(b"not a gallery" * 100)
    response = operator.get("/people")
    assert response.status_code == 503 and str(config.gallery) not in response.text


@pytest.mark.parametrize(
    "table", ['host = "0.0.0.0"', 'host = "door.example.org"', 'certificate_file = "a.pem"']
)
def test_config_beyond_loopback_needs_tls(tmp_path, table):
    (path := tmp_path / "config.toml").write_text(f"[web]\n{table}")
    with pytest.raises(InputError, match="key_file"):
        load(path)


@pytest.mark.skipif(not shutil.which("openssl"), reason="`openssl` is not installed")
def test_station_runs_until_the_certificate_and_port_are_usable_and_then_serves_tls(
    config, tmp_path, wait_until
):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    blocker = socket.create_server(("127.0.0.1", 0))
    web = WebSettings(port=blocker.getsockname()[1], certificate_file=certificate, key_file=key)
    with blocker, Station(Config(gallery=config.gallery, web=web)) as station:

        def wait_for_detail(pattern):
            wait_until(
                lambda: station.status.ready and re.match(pattern, station.status.processes["web"].detail)
            )

        wait_for_detail("can't load")
        options = "req -x509 -newkey ed25519 -nodes -subj /CN=door -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            ["openssl", *options.split(), "-keyout", key, "-out", certificate],
            check=True,
            capture_output=True,
        )
        wait_for_detail("can't serve")
        blocker.close()
        wait_for_detail("$")
        context = ssl.create_default_context(cafile=certificate)
        response = httpx.get(f"{web.url}login", verify=context, timeout=120, trust_env=False)
        assert re.match("__Host-.*Secure", response.headers["set-cookie"])
        assert station.status.processes["web"].restarts == 0


def test_commands_manage_users_and_tokens(footfall, tmp_path):
    gallery = "--gallery", tmp_path / "new gallery"
    assert "as admin" in footfall("user", "add", "Alice", *gallery, input=f"{PASSWORD}\n").stdout
    assert "as viewer" in footfall("user", "add", "bob", *gallery, input=f"{PASSWORD}\r\n").stdout
    assert footfall("user", "role", "bob", "operator", *gallery).returncode == 0
    token = footfall("token", "create", "hr", "--role", "admin", *gallery).stdout.strip()
    accounts = AccountRepository(gallery[1])
    assert accounts.authenticate_token(token).role == Role.ADMIN and accounts.authenticate_user(
        "bob", PASSWORD
    )
    users = footfall.run_json("user", "list", *gallery)
    assert [(user["name"], user["role"]) for user in users] == [("alice", "admin"), ("bob", "operator")]
    assert "has no user hr" in footfall.run_failing("user", "remove", "hr", *gallery)
    footfall("token", "remove", "hr", *gallery)
    assert accounts.list_accounts(AccountKind.TOKEN) == []
