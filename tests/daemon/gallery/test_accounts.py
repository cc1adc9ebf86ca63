import pytest

from footfall.daemon.gallery.accounts import AccountKind, AccountRepository, Role
from footfall.daemon.gallery.event_log import EventLog
from footfall.daemon.gallery.replication.backups import create_backup, transfer_gallery
from footfall.daemon.gallery.replication.restore import restore_backup
from footfall.drivers.errors import InputError

pytest.importorskip("argon2")
PASSWORD = "correct horse café"


def test_users_and_tokens_authenticate_until_they_are_removed(location):
    accounts = AccountRepository(location, actor="root")
    user = accounts.add_user(" Alice ", Role.OPERATOR, PASSWORD)
    token = accounts.create_token("alice", Role.VIEWER)
    assert accounts.authenticate_user("ALICE", PASSWORD.replace("é", "e\u0301")) == user
    assert accounts.authenticate_user("alice", token) is None
    assert accounts.authenticate_user("bob", PASSWORD) is None
    assert accounts.authenticate_token(token).role == Role.VIEWER
    assert accounts.authenticate_token(token[:-1]) is accounts.authenticate_token(user.secret_hash) is None
    with pytest.raises(InputError, match="the token alice exists"):
        accounts.create_token("Alice", Role.ADMIN)
    assert accounts.set_role("alice", Role.ADMIN).fingerprint != user.fingerprint

    for kind in AccountKind:
        accounts.remove_account(kind, "alice")
    assert accounts.authenticate_token(token) is accounts.authenticate_user("alice", PASSWORD) is None
    assert [(entry.actor, entry.reason) for entry in EventLog(location).iter_entries(kinds=["account"])] == [
        ("root", "user alice added as operator"),
        ("root", "token alice added as viewer"),
        ("root", "user alice is admin"),
        ("root", "user alice removed"),
        ("root", "token alice removed"),
    ]


@pytest.mark.parametrize("password", ["", "too short", "x" * 201, "a line break\nwithin"])
def test_invalid_password_creates_no_gallery(tmp_path, password):
    with pytest.raises(InputError, match="12 to 200"):
        AccountRepository(tmp_path / "gallery").add_user("alice", Role.ADMIN, password)
    assert not (tmp_path / "gallery").exists()


def test_only_a_transfer_copies_accounts_and_no_file_has_a_secret(gallery, tmp_path, read_all_bytes):
    accounts = AccountRepository(gallery.path)
    accounts.add_user("alice", Role.ADMIN, PASSWORD)
    removed_token, token = (accounts.create_token(name, Role.ADMIN) for name in ("removed", "kept"))
    create_backup(gallery.path, tmp_path / "backup")
    assert AccountRepository(tmp_path / "backup").list_accounts(AccountKind.USER) == []

    accounts.remove_account(AccountKind.TOKEN, "removed")
    restore_backup(tmp_path / "backup", gallery.path)
    transfer_gallery(gallery.path, tmp_path / "moved")
    for repository in (accounts, AccountRepository(tmp_path / "moved")):
        assert repository.authenticate_token(token) and not repository.authenticate_token(removed_token)
    content = read_all_bytes(tmp_path)
    assert token.encode() not in content and PASSWORD.encode() not in content
