"""A store in one Redis hash, for workers on many hosts.

A sync reads, merges here, and writes back if no one else has written meanwhile. If someone has, it
appends its parcel (what it has to send) to a queue, which every reader merges too. So no worker
ever waits or tries again.
"""

from __future__ import annotations  # help() must not look up names that only checkers import.

import os
import struct
from hashlib import sha1
from typing import TYPE_CHECKING, Any

from cbandit.stores.errors import StoreUnavailableError
from cbandit.stores.exchange import Exchange
from cbandit.stores.store import Store

if TYPE_CHECKING:
    from redis import Redis

# Each item in the queue is the 32-byte names of a parcel's writers, and then the parcel. Each of
# the two is preceded by its length.
LENGTH = struct.Struct("<I")
# READ returns the stamp, the summary and the queue, and then the name and entry of each writer
# that is named in its argument or in the queue.
READ = """
local reply = redis.call('HMGET', KEYS[1], 'stamp', 'summary', 'queue')
local writers, queue, place = ARGV[1], reply[3] or '', 1
while place <= #queue do
    local more, size, start = struct.unpack('<I4c0I4', queue, place)
    writers, place = writers .. more, start + size
end
for writer in writers:gmatch(('.'):rep(32)) do
    local entry = redis.call('HGET', KEYS[1], writer)
    if entry then
        table.insert(reply, writer)
        table.insert(reply, entry)
    end
end
return reply
"""
# WRITE is a compare-and-set. It takes the stamp and the queue's size as they were read, a queue
# item, and then fields and values. It returns 1 if it wrote the fields, 0 if the stamp had changed
# and it queued the item instead, and -1 if the key has been deleted.
WRITE = """
local head = redis.call('HMGET', KEYS[1], 'stamp', 'queue')
local stamp, queue = head[1] or '', head[2] or ''
if stamp == ARGV[1] then
    redis.call('HSET', KEYS[1], 'queue', queue:sub(ARGV[2] + 1), unpack(ARGV, 4))
    return 1
elseif stamp == '' then
    return -1
end
redis.call('HSET', KEYS[1], 'queue', queue .. ARGV[3])
return 0
"""
DIGESTS = {
    script: sha1(script.encode(), usedforsecurity=False).hexdigest() for script in (READ, WRITE)
}


def _join(*pieces: bytes) -> bytes:
    return b"".join([LENGTH.pack(len(piece)) + piece for piece in pieces])


def _split(data: bytes) -> list[bytes]:
    pieces, place = [], 0
    while place < len(data):
        start = place + LENGTH.size
        place = start + LENGTH.unpack_from(data, place)[0]
        pieces.append(data[start:place])
    return pieces


class RedisStore(Store):
    """A store in the Redis hash cbandit:<name>, for workers on many hosts.

    It does not connect until the first sync.

    Args:
        client: A `redis.Redis`, whose own timeouts and retries apply.
        name: The bandit's name. Workers that give the same name learn together.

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
        self._sent: set[str] = set()  # scripts that the server should have

    def __repr__(self) -> str:
        return f"RedisStore({type(self.client).__name__}(...), {self.name!r})"

    def _run(self, script: str, *arguments: bytes | int) -> Any:
        command: Any = self.client.execute_command
        try:
            start = ("EVALSHA", DIGESTS[script]) if script in self._sent else ("EVAL", script)
            reply = command(*start, 1, self.key, *arguments, NEVER_DECODE=True)
        except Exception as error:
            from redis.exceptions import NoScriptError, RedisError

            if isinstance(error, NoScriptError) and self._sent:  # The server has restarted.
                self._sent.clear()
                return self._run(script, *arguments)
            if isinstance(error, RedisError | OSError):
                raise StoreUnavailableError(f"cannot sync with {self.key!r}: {error}") from error
            raise
        self._sent.add(script)
        return reply

    def _exchange(self, exchange: Exchange) -> bool:
        writers = b"".join(exchange.writers)
        stamp, summary, queue, *found = self._run(READ, writers)
        queue = queue or b""
        entries = dict(zip(found[::2], found[1::2], strict=True))
        merged = exchange.combine(summary, entries, _split(queue)[1::2])
        if merged is None:
            return True
        summary, entries = merged
        fields = [b"stamp", os.urandom(8), b"summary", summary]
        for entry in entries.items():
            fields += entry
        parcel = _join(writers, exchange.encoded_parcel())
        outcome = self._run(WRITE, stamp or b"", len(queue), parcel, *fields)
        if outcome < 0:
            raise StoreUnavailableError(f"{self.key!r} was deleted in the middle of a sync")
        return bool(outcome)
