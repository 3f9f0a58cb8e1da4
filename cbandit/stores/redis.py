"""A store in one Redis hash, for workers on many hosts.

A sync reads, merges here, and writes back if no one else has written meanwhile. If someone has, it
appends its parcel (what it has to send) to a queue, which every reader merges too. So no worker
ever waits or tries again.
"""

from __future__ import annotations  # help() must not look up names that only checkers import.

import struct
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from hashlib import sha1
from itertools import batched
from typing import TYPE_CHECKING, Any

from cbandit.stores.errors import StoreUnavailableError
from cbandit.stores.session import Found, Session, Write
from cbandit.stores.store import Store

if TYPE_CHECKING:
    from redis import Redis

LENGTH = struct.Struct("<I")  # It comes before each parcel in a queue.
QUEUED, GONE = 0, -1  # What WRITE says of a bandit that it could not write.

# The argument has a line for each slot, and one for the stamp that the worker has of it. The heads
# are read in batches, since a call costs far more than a field.
READ = """
local reply, slots, known, fields = {}, {}, {}, {}
for slot, stamp in ARGV[1]:gmatch('([^\\n]*)\\n([^\\n]*)\\n') do
    local i = #slots + 1
    slots[i], known[i] = slot, stamp
    fields[2 * i - 1], fields[2 * i] = 'stamp' .. slot, 'parcels' .. slot
end
for first = 0, #slots - 1, 1000 do
    local last = math.min(first + 1000, #slots)
    local heads = redis.call('HMGET', KEYS[1], unpack(fields, 2 * first + 1, 2 * last))
    for i = first + 1, last do
        local stamp, queue = heads[2 * (i - first) - 1], heads[2 * (i - first)]
        if stamp ~= known[i] or queue then
            local summary = redis.call('HGET', KEYS[1], 'summary' .. slots[i])
            reply[#reply + 1] = {slots[i], stamp or '', summary or '', queue or ''}
        end
    end
end
return reply
"""
# A compare-and-set for each bandit. It takes off the queue only the very bytes that were merged,
# since after a failover the queue may be another. What stays on it is harmless to merge again.
WRITE = """
local reply = {}
for i = 1, #ARGV, 7 do
    local slot, old, size, digest, stamp, summary, parcel = unpack(ARGV, i, i + 6)
    local head = redis.call('HMGET', KEYS[1], 'stamp' .. slot, 'parcels' .. slot)
    local queue, outcome = head[2] or '', 0
    if (head[1] or '') == old then
        redis.call('HSET', KEYS[1], 'stamp' .. slot, stamp, 'summary' .. slot, summary)
        if redis.sha1hex(queue:sub(1, size)) == digest then queue = queue:sub(size + 1) end
        outcome = 1
    elseif head[1] then
        queue = queue .. parcel
    else
        outcome = -1
    end
    if queue ~= '' then
        redis.call('HSET', KEYS[1], 'parcels' .. slot, queue)
    elseif head[2] then
        redis.call('HDEL', KEYS[1], 'parcels' .. slot)
    end
    reply[#reply + 1] = outcome
end
return reply
"""


def _joined(parcels: list[bytes]) -> bytes:
    return b"".join([LENGTH.pack(len(parcel)) + parcel for parcel in parcels if parcel])


def _split(queue: bytes) -> list[bytes]:
    parcels, place = [], 0
    while place < len(queue):
        start = place + LENGTH.size
        place = start + int.from_bytes(queue[place:start], "little")
        parcels.append(queue[start:place])
    return parcels


class _Hash:
    def __init__(self, client: Any, key: str) -> None:
        self.client, self.key = client, key

    def run(self, *command: str | bytes | int) -> Any:
        try:
            return self.client.execute_command(*command, NEVER_DECODE=True)
        except Exception as error:  # Redis's, RedisCluster's and Valkey's errors have no one base.
            reason = f"{type(error).__name__}: {error}"
            raise StoreUnavailableError(f"cannot use {self.key!r} ({reason})") from error

    def read(self, stamps: Mapping[str, bytes | None]) -> dict[str, Found]:
        lines = [b"%b\n%b\n" % (slot.encode(), stamp or b"-") for slot, stamp in stamps.items()]
        return {
            slot.decode(): Found(stamp, summary, _split(queue))
            for slot, stamp, summary, queue in self.run("EVAL", READ, 1, self.key, b"".join(lines))
        }

    def write(self, writes: Mapping[str, Write]) -> set[str]:
        arguments: list[str | bytes | int] = []
        for slot, (old_stamp, queue, stamp, summary, parcel) in writes.items():
            merged = _joined(queue)
            digest = sha1(merged, usedforsecurity=False).hexdigest()
            arguments += slot, old_stamp, len(merged), digest, stamp, summary, _joined([parcel()])
        outcomes = self.run("EVAL", WRITE, 1, self.key, *arguments)
        if GONE in outcomes:
            raise StoreUnavailableError(f"{self.key!r} was emptied in the middle of a sync")
        return {slot for slot, outcome in zip(writes, outcomes, strict=True) if outcome == QUEUED}

    def fetch(self, fields: list[str]) -> dict[str, bytes]:
        found: dict[str, bytes | None] = {}
        for some in batched(fields, 1000, strict=False):
            found |= dict(zip(some, self.run("HMGET", self.key, *some), strict=True))
        return {field: value for field, value in found.items() if value is not None}

    def slots(self) -> list[str]:
        fields = [field.decode(errors="replace") for field in self.run("HKEYS", self.key)]
        return [field.removeprefix("summary") for field in fields if field.startswith("summary")]

    def delete(self, slot: str) -> None:
        fields = [kind + slot for kind in ("stamp", "summary", "parcels")]
        if not slot:  # Only this bandit can have fields of format version 1.
            fields = [field for field in self.run("HKEYS", self.key) if b":" not in field] or fields
        self.run("HDEL", self.key, *fields)


class RedisStore(Store):
    """A store in the Redis hash cbandit:<name>, for workers on many hosts.

    It does not connect until it is first used.

    Args:
        client: A `redis.Redis` or `redis.RedisCluster`, or Valkey's likes of them. Its own timeouts
            and retries apply.
        name: Workers that give the same name learn together.

    Raises:
        TypeError: If `client` is not a blocking Redis client.

    Example:
        >>> import redis
        >>> cb.stores.RedisStore(redis.Redis(socket_timeout=1.0), "homepage").key
        'cbandit:homepage'
    """

    def __init__(self, client: Redis, name: str) -> None:
        from inspect import iscoroutinefunction

        command = getattr(client, "execute_command", None)
        if command is None or iscoroutinefunction(command):
            raise TypeError(f"RedisStore takes a blocking client, redis.Redis(), not {client!r}")
        super().__init__(name)
        self.client = client
        self.key = f"cbandit:{name}"

    def __repr__(self) -> str:
        return f"RedisStore({type(self.client).__name__}(...), {self.name!r})"

    def _open(self, writing: bool) -> AbstractContextManager[Session]:
        return nullcontext(_Hash(self.client, self.key))
