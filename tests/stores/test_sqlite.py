"""What can happen to a file."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from mishaps import interrupted
from support import taught

from cbandit.stores import SQLiteStore, StoreError, StoreUnavailableError


def is_sound(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_database_in_memory_is_refused():
    with pytest.raises(ValueError, match="in memory"):
        SQLiteStore(":memory:", "bandit")


def test_a_file_that_is_locked_or_foreign(tmp_path):
    store = SQLiteStore(tmp_path / "db", "bandit", timeout=0.02)
    store.sync(policy := taught())
    with closing(sqlite3.connect(store.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailableError, match="locked"):
            store.sync(taught(1, policy))
    store.sync(policy)
    assert store.load().rounds == 2
    (tmp_path / "arms.csv").write_text("arm,reward\n" * 99)
    with pytest.raises(StoreUnavailableError, match="not a database"):
        SQLiteStore(tmp_path / "arms.csv", "bandit").sync(policy)


def test_a_file_that_is_deleted_is_refilled(local):
    local.sync(policy := taught())
    os.remove(local.path)
    local.sync(policy)
    assert local.load().rounds == 1


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_backup_that_is_moved_into_place_between_syncs(local, tmp_path, journal):
    with closing(sqlite3.connect(local.path)) as database:
        database.execute(f"PRAGMA journal_mode = {journal}")
    local.sync(policy := taught())
    local.backup(tmp_path / "backup.db")
    for _ in range(20):
        local.sync(taught(1))
    local.sync(policy)
    os.replace(tmp_path / "backup.db", local.path)
    assert local.load().rounds == 1
    local.sync(policy)
    assert local.load().rounds == 21
    assert is_sound(local.path)
    assert os.listdir(tmp_path) == ["local.db"]


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let an open file be replaced")
def test_a_file_that_is_swapped_during_a_sync_is_not_written(local, tmp_path):
    local.sync(policy := taught())
    backup = shutil.copy(local.path, tmp_path / "backup.db")
    before = backup.read_bytes()
    with (
        pytest.raises(StoreUnavailableError),
        interrupted(local, midway=lambda: os.replace(backup, local.path)),
    ):
        local.sync(taught(1, policy))
    assert (tmp_path / "local.db").read_bytes() == before
    local.sync(policy)
    assert local.load().rounds == 2
    assert is_sound(local.path)


def test_backup_and_restore_touch_one_name(local, tmp_path):
    neighbour, backup = SQLiteStore(local.path, "neighbour"), tmp_path / "backup.db"
    local.sync({"de": taught(3)})
    local.backup(backup)
    local.sync({"de": taught(4), "fr": taught(5)})
    neighbour.sync(taught(6))
    local.restore(backup)
    assert (local.keys(), local.load("de").rounds, neighbour.load().rounds) == (["de"], 3, 6)
    for store, path in (neighbour, backup), (local, tmp_path / "misspelt.db"):
        with pytest.raises(StoreError, match="empty"):
            store.restore(path)
    assert (local.load("de").rounds, neighbour.load().rounds) == (3, 6)
    assert sorted(os.listdir(tmp_path)) == ["backup.db", "local.db"]
