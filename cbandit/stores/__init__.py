"""Shared learning: workers decide alone, and pool what they learn through a store."""

from cbandit.stores.background import BackgroundSync
from cbandit.stores.errors import MergeError, StoreError, StoreResetError, StoreUnavailableError
from cbandit.stores.redis import RedisStore
from cbandit.stores.sqlite import SQLiteStore
from cbandit.stores.store import Store

__all__ = [
    "BackgroundSync",
    "MergeError",
    "RedisStore",
    "SQLiteStore",
    "Store",
    "StoreError",
    "StoreResetError",
    "StoreUnavailableError",
]
