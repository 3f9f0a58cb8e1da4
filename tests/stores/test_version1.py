"""Checkpoints of format version 1, beyond the fixtures' own order of events."""

import pytest
import samples
from mishaps import contents
from samples import FOLDERS, SHARED, members
from support import by_arm

import cbandit as cb
from cbandit.format import decode, encode
from cbandit.stores import StoreResetError

CHECKPOINT = members(FOLDERS[0], "checkpoints/sqlite")["Thompson"]


@pytest.fixture
def old(tmp_path):
    return samples.sqlite_copy(FOLDERS[0], "Thompson", tmp_path)


def test_an_old_store_is_read_without_being_written(old):
    before, loaded = contents(old), old.load()
    assert contents(old) == before
    old.sync(worker := SHARED["Thompson"]())
    assert (by_arm(loaded), loaded.rounds) == (by_arm(worker), worker.rounds)
    assert loaded.settings["prior"]["new"] == (4, 9)


def test_a_checkpoint_from_before_its_writer_learned_hides_nothing(old, monkeypatch):
    def with_version(version):
        record = decode(CHECKPOINT)
        record["lineage"] |= {"writer": "ab" * 16, "version": version}
        with monkeypatch.context() as patch:
            patch.setattr("cbandit.format.VERSION", 1)
            return encode(record)

    before = old.load().rounds
    old.sync(cb.from_bytes(with_version(0.0)))
    assert old.load().rounds == before
    for _ in range(2):
        old.sync(cb.from_bytes(with_version(1.0)))
        assert old.load().rounds == before + 10 + 7 + 3  # That is what its writer learned.


def test_a_checkpoint_refills_an_empty_store_once(local):
    rounds = cb.from_bytes(CHECKPOINT).rounds
    for _ in range(2):
        local.sync(cb.from_bytes(CHECKPOINT))
        assert local.load().rounds == rounds


def test_a_checkpoint_of_another_store_is_refused(local):
    (other := SHARED["Thompson"]()).update("red", 1.0)
    local.sync(other)
    with pytest.raises(StoreResetError, match="rejoin=True"):
        local.sync(cb.from_bytes(CHECKPOINT))
    assert local.load().rounds == 1
