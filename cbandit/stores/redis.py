"""A store in one Redis hash, for workers on many hosts.

A sync reads, merges here, and writes back if no one else has written meanwhile. If someone has, it
leaves its parcel in a queue, which every reader merges too. So no worker ever waits or tries again.
"""

from __future__ import annotations

import os
import struct
from hashlib import sha1
from typing import TYPE_CHECKING, Any

from cbandit.stores.errors import StoreUnavailableError
from cbandit.stores.exchange import Exchange
from cbandit.stores.store import Store

if TYPE_CHECKING:
    from redis import Redis

WRITER_SIZE = 32
LENGTH = struct.Struct("<I")

# Each argument and each reply is a run of pieces, each after its length, because a client takes
# longer over one more argument than over a kilobyte. The queue is such a run too: for each parcel,
# the names of its writers and then the parcel.
SPLIT = """
local function split(run)
    local pieces, place = {}, 1
    while place <= #run do
        pieces[#pieces + 1], place = struct.unpack('<I4c0', run, place)
    end
    return pieces
end
local function framed(piece) return struct.pack('<I4', #piece) .. piece end
"""
READ = f"""{SPLIT}
local head = redis.call('HMGET', KEYS[1], 'stamp', 'summary', 'queue')
local reply = {{framed(head[1] or ''), framed(head[2] or ''), framed(head[3] or '')}}
local writers, queue = ARGV[1], split(head[3] or '')
for i = 1, #queue, 2 do writers = writers .. queue[i] end
for i = 1, #writers, {WRITER_SIZE} do
    local writer = writers:sub(i, i + {WRITER_SIZE - 1})
    local entry = redis.call('HGET', KEYS[1], writer)
    if entry then reply[#reply + 1] = framed(writer) .. framed(entry) end
end
return table.concat(reply)
"""
WRITE = f"""{SPLIT}
local given = split(ARGV[1])  -- stamp read, size of the queue read, parcel, then fields and values
local head = redis.call('HMGET', KEYS[1], 'stamp', 'queue')
local stamp, queue = head[1] or '', head[2] or ''
if stamp == given[1] then
    local fields = {{'HSET', KEYS[1], 'queue', queue:sub(given[2] + 1)}}
    for i = 4, #given do fields[#fields + 1] = given[i] end
    redis.call(unpack(fields))
    return 1
elseif stamp == '' then
    return -1
end
redis.call('HSET', KEYS[1], 'queue', queue .. given[3])
return 0
"""
DIGESTS = {
    script: sha1(script.encode(), usedforsecurity=False).hexdigest() for script in (READ, WRITE)
}


def _join(*pieces: bytes) -> bytes:
    return b"".join([LENGTH.pack(len(piece)) + piece for piece in pieces])


def _split(run: bytes) -> list[bytes]:
    pieces, place = [], 0
    while place < len(run):
        start = place + LENGTH.size
        place = start + LENGTH.unpack_from(run, place)[0]
        pieces.append(run[start:place])
    return pieces


class RedisStore(Store):
    """The bandit called `name`, at the key cbandit:<name>, through a redis-py client.

    The client's own timeouts and retries apply.
    """

    def __init__(self, client: Redis, name: str) -> None:
        from inspect import iscoroutinefunction

        command = getattr(client, "execute_command", None)
        if command is None or iscoroutinefunction(command):
            raise TypeError(f"RedisStore takes a blocking client, redis.Redis(), not {client!r}")
        super().__init__(name)
        self.client = client
        self.key = f"cbandit:{name}"
        self._sent: set[str] = set()  # scripts that the server should have

    def __repr__(self) -> str:
        return f"RedisStore({type(self.client).__name__}(...), {self.name!r})"

    def _run(self, script: str, argument: bytes) -> Any:
        command: Any = self.client.execute_command
        try:
            start = ("EVALSHA", DIGESTS[script]) if script in self._sent else ("EVAL", script)
            reply = command(*start, 1, self.key, argument, NEVER_DECODE=True)
        except Exception as error:
            from redis.exceptions import NoScriptError, RedisError

            if isinstance(error, NoScriptError) and self._sent:  # the server has restarted
                self._sent.clear()
                return self._run(script, argument)
            if isinstance(error, RedisError | OSError):
                raise StoreUnavailableError(f"cannot sync with {self.key!r}: {error}") from error
            raise
        self._sent.add(script)
        return reply

    def _exchange(self, exchange: Exchange) -> bool:
        writers = b"".join(exchange.writers)
        stamp, summary, queue, *found = _split(self._run(READ, writers))
        entries = dict(zip(found[::2], found[1::2], strict=True))
        merged = exchange.combine(summary or None, entries, _split(queue)[1::2])
        if merged is None:
            return True
        summary, entries = merged
        fields = [b"stamp", os.urandom(8), b"summary", summary]
        for entry in entries.items():
            fields += entry
        parcel = _join(writers, exchange.encoded_parcel())
        outcome = self._run(WRITE, _join(stamp, b"%d" % len(queue), parcel, *fields))
        if outcome < 0:
            raise StoreUnavailableError(f"{self.key!r} was deleted in the middle of a sync")
        return bool(outcome)
