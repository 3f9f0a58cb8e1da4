"""A FastAPI service that picks a banner for each visitor, and whose workers learn together.

    pip install "path/to/cbandit[redis]" fastapi gunicorn uvicorn-worker
    gunicorn service:app --bind 127.0.0.1:8000 --workers 4 -k uvicorn_worker.UvicornWorker

    curl -X POST 127.0.0.1:8000/banner/visitor-17
    curl -X POST 127.0.0.1:8000/click/visitor-17
    curl 127.0.0.1:8000/status

Run it in the folder that has this file, where it makes two SQLite files. For many hosts, set
BANNERS_REDIS_URL to a Redis 7 or later, such as redis://127.0.0.1:6379. The banners are made up.
A reload (SIGHUP) loses nothing, but a worker that is killed loses what it has not yet synced.
"""

import logging
import math
import os
import sqlite3
import threading
import time
from asyncio import to_thread
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Annotated, cast
from uuid import UUID, uuid4

from fastapi import FastAPI, Path, Request
from pydantic import BaseModel
from redis import Redis

import cbandit as cb

BANNERS = ["free shipping", "new arrivals", "summer sale"]
REDIS_URL = os.environ.get("BANNERS_REDIS_URL")
SYNC_SECONDS = float(os.environ.get("BANNERS_SYNC_SECONDS", 1))
MEMORY_SECONDS = int(os.environ.get("BANNERS_MEMORY_SECONDS", 30 * 86_400))  # from the first visit
Visitor = Annotated[str, Path(max_length=100)]


class Visit(BaseModel):
    id: UUID
    banner: str
    propensity: float
    shown: float  # in Unix seconds


class SQLiteMemory:
    """Expiring values that all workers share. claim() returns the first value that a key got."""

    def __init__(self) -> None:
        self.lock = threading.Lock()  # The handlers' threads share one connection.
        self.db = sqlite3.connect("visitors.db", timeout=20, check_same_thread=False)
        self.db.execute("CREATE TABLE IF NOT EXISTS memory (key TEXT PRIMARY KEY, value, expires)")
        self.db.execute("CREATE INDEX IF NOT EXISTS by_expiry ON memory (expires)")
        self.close = self.db.close

    def get(self, key: str) -> str | None:
        query = "SELECT value FROM memory WHERE key = ? AND expires > ?"
        with self.lock:
            row = self.db.execute(query, (key, time.time())).fetchone()
        return row[0] if row else None

    def claim(self, key: str, value: str) -> str:
        with self.lock, self.db as db:  # This is one transaction, so only one worker can be first.
            db.execute("DELETE FROM memory WHERE expires <= ?", (now := time.time(),))
            row = key, value, now + MEMORY_SECONDS
            db.execute("INSERT OR IGNORE INTO memory VALUES (?, ?, ?)", row)
            return str(db.execute("SELECT value FROM memory WHERE key = ?", (key,)).fetchone()[0])


class RedisMemory:
    def __init__(self, url: str) -> None:
        self.client = Redis.from_url(url, socket_timeout=5, decode_responses=True)
        self.close = self.client.close

    def get(self, key: str) -> str | None:
        return cast(str | None, self.client.get(key))

    def claim(self, key: str, value: str) -> str:
        return str(self.client.set(key, value, nx=True, get=True, ex=MEMORY_SECONDS) or value)


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, object]]:
    """Each worker catches up before its first request, and sends what is left after its last."""
    memory = RedisMemory(REDIS_URL) if REDIS_URL else await to_thread(SQLiteMemory)
    if isinstance(memory, RedisMemory):
        store: cb.stores.Store = cb.stores.RedisStore(memory.client, "banners")
    else:
        store = cb.stores.SQLiteStore("banners.db", "banners")
    with closing(memory):
        async with store.keep_synced(policy, SYNC_SECONDS) as background:
            yield {"memory": memory, "background": background}


logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s %(message)s")
log = logging.getLogger("banners")  # It keeps each propensity after the memory has expired.
policy = cb.Gittins(BANNERS, min_probability=0.02)  # The floor lets cb.evaluate use that log.
app = FastAPI(lifespan=lifespan)


# The handlers block, so they are not async: FastAPI then runs them on threads, off the event loop.
@app.post("/banner/{visitor}")
def show(visitor: Visitor, request: Request) -> dict[str, object]:
    """The visitor's first banner is stored, since choose(key=) moves them as the policy learns."""
    memory: SQLiteMemory | RedisMemory = request.state.memory
    key, mine = f"banners:visitor:{visitor}", None
    if (stored := memory.get(key)) is None:
        banner, propensity = policy.choose(among=BANNERS)  # The store may know of older banners.
        visit = Visit(id=uuid4(), banner=banner, propensity=propensity, shown=time.time())
        mine = visit.model_dump_json()
        stored = memory.claim(key, mine)  # Another worker may have just met the same visitor.
    visit = Visit.model_validate_json(stored)
    if counted := stored == mine:
        policy.update(visit.banner, 0.0, visit.propensity, at=visit.shown)  # A non-click is silent.
        log.info("shown %s", stored)
    return {"banner": visit.banner, "propensity": visit.propensity, "counted": counted}


@app.post("/click/{visitor}")
def click(visitor: Visitor, request: Request) -> dict[str, bool]:
    """Any worker can turn the visit's 0 into a 1, even before that 0 has reached it."""
    memory: SQLiteMemory | RedisMemory = request.state.memory
    if (stored := memory.get(f"banners:visitor:{visitor}")) is None:
        return {"counted": False}
    visit, mine = Visit.model_validate_json(stored), uuid4().hex
    if counted := memory.claim(f"banners:click:{visit.id}", mine) == mine:
        policy.revise(visit.banner, 0.0, 1.0, visit.propensity, at=visit.shown)
        log.info("clicked %s", stored)
    return {"counted": counted}


@app.get("/status")
def status(request: Request) -> dict[str, object]:
    """This worker's view. It reads no store, so it also answers during an outage."""
    background: cb.stores.BackgroundSync = request.state.background
    view, error = policy.copy(), background.error  # A sync cannot change a copy between reads.
    figures = zip(view.arms, view.counts.tolist(), view.means.tolist(), strict=True)
    return {
        "worker": os.getpid(),
        "last_synced": background.last_synced,
        "sync_error": str(error) if error else None,
        "banners": {
            banner: {"shown": round(shown), "click_rate": None if math.isnan(rate) else rate}
            for banner, shown, rate in figures
        },
    }
