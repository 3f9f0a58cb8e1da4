"""The memory that reading takes follows the size of what is read, or it is refused."""

import json
import pickle
import sqlite3
import struct
import tracemalloc
from contextlib import closing, contextmanager, suppress
from zlib import crc32

import numpy as np
import pytest
from samples import FOLDERS
from support import each, trained

import cbandit as cb
from cbandit.format import MAGIC, VERSION, decode, encode
from cbandit.stores import SQLiteStore, StoreError

MANY = 2_000_001
NESTED = b"[" * 200_000 + b"]" * 200_000


@contextmanager
def little_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def sealed(text, arrays=b""):
    body = struct.pack("<8sIQQ", MAGIC, VERSION, len(text), len(arrays)) + text + arrays
    return body + struct.pack("<I", crc32(body))


def as_text(data):
    return struct.pack("<d", len(data)) + data


def blank(arms):
    """A policy without rewards, as cbandit 0.1.0 saved it."""
    return encode(decode(cb.UCB(2).to_bytes()) | {"arms": arms})


def test_many_arms_in_few_bytes_need_max_arms(tmp_path):
    (path := tmp_path / "policy").write_bytes(blank(MANY))
    for options in {}, {"max_arms": MANY - 1}:
        with little_memory(), pytest.raises(cb.FormatError, match=f"max_arms={MANY}"):
            cb.load(path, **options)
    assert len(cb.load(path, max_arms=MANY).counts) == MANY
    assert len(cb.from_bytes(blank(MANY - 1)).counts) == MANY - 1
    with pytest.raises(TypeError, match="max_arms"):
        cb.load(path, max_arms="all")


@pytest.mark.parametrize("arms", [float(MANY), np.array(MANY), np.zeros((MANY, 0))])
def test_other_ways_to_write_many_arms(arms):
    with little_memory(), pytest.raises(cb.FormatError):
        cb.from_bytes(blank(arms))


def test_a_pickle_has_no_limit():
    unpickle, (cls, _), _ = cb.UCB(2).__reduce__()
    assert len(unpickle(cls, blank(MANY)).counts) == MANY
    assert len(pickle.loads(pickle.dumps(cb.UCB(MANY))).counts) == MANY


def test_what_is_saved_needs_no_max_arms():
    data = cb.Thompson(MANY).to_bytes()
    assert MANY <= len(data) < MANY + 1300
    assert np.array_equal(cb.from_bytes(data).counts, np.zeros(MANY))


@pytest.mark.parametrize(
    "value",
    [
        [{"$array": ["|u1", [100_000], 0]}] * 500,
        [{"$array": ["|u1", [-1], 0]}] * 500,
        {"$array": ["|u1", [10**9], 0]},
        {"$array": ["|u1", [10**8, "a"], 0]},
        {"$tuple": {"$array": ["|u1", [MANY, 0], 0]}},
        {"$dict": [{"$array": ["|u1", [MANY, 0], 0]}]},
    ],
    ids=["overlapping", "open-ended", "too long", "text", "empty rows", "empty pair"],
)
def test_arrays_cannot_outgrow_their_data(value):
    data = sealed(json.dumps({"attributes": value}).encode(), bytes(100_000))
    with little_memory(), pytest.raises(cb.FormatError, match="malformed"):
        decode(data)


@each(["fixed", "thompson", "exp3"])
def test_an_empty_array_with_many_rows_in_any_place(make):
    record = decode(trained(make).copy().to_bytes())
    for holder in record, *[part for part in record.values() if type(part) is dict]:
        for key, kept in [*holder.items(), ("prior", None), ("weights", None)]:
            was_there, holder[key] = key in holder, np.zeros((MANY, 0))
            with little_memory(), suppress(cb.FormatError):
                cb.from_bytes(encode(record))
            holder[key] = kept
            if not was_there:
                del holder[key]


def test_deep_nesting():
    with little_memory(), pytest.raises(cb.FormatError, match="malformed"):
        cb.from_bytes(sealed(b'{"attributes":%b}' % NESTED))


each_absurd_keys = pytest.mark.parametrize("keys", [b"%d" % MANY, NESTED], ids=["many", "nested"])


@each_absurd_keys
def test_the_keys_of_a_lineage(keys):
    record = decode(trained(cb.UCB).to_bytes())
    tally = {"keys": np.frombuffer(keys, np.uint8), "columns": {}, "scalars": {}}
    record["lineage"]["unsent"][0]["tally"] = tally
    with little_memory(), pytest.raises(cb.FormatError):
        cb.from_bytes(encode(record))


@each_absurd_keys
def test_the_keys_of_a_lineage_of_version_1(keys, monkeypatch):
    record = decode((FOLDERS[0] / "UCB.cbandit").read_bytes())
    record["lineage"]["contribution"] = np.frombuffer(as_text(keys) + bytes(80), np.uint8)
    with monkeypatch.context() as patch:
        patch.setattr("cbandit.format.VERSION", 1)
        data = encode(record)
    with little_memory(), pytest.raises(cb.FormatError, match=r"too soon|Recursion"):
        cb.from_bytes(data)


@each_absurd_keys
def test_the_keys_of_a_store(keys, tmp_path):
    policy = cb.UCB(4)
    with SQLiteStore(tmp_path / "store.db", "bandit") as store:
        store.sync(cb.UCB(4))
        with closing(sqlite3.connect(store.path)) as database, database:
            ((summary,),) = database.execute("SELECT value FROM cbandit WHERE field = 'summary'")
            record = decode(summary[8:])
            record["view"]["totals"] |= {"keys": np.frombuffer(keys, np.uint8), "columns": {}}
            summary = summary[:8] + encode(record)
            database.execute("UPDATE cbandit SET value = ? WHERE field = 'summary'", [summary])
        with little_memory(), pytest.raises(StoreError, match="cannot be read"):
            store.sync(policy)
    assert policy.arms == (0, 1, 2, 3)
