"""Why a sync failed. After any of these the policy is as it was, and keeps what it has learned."""


class StoreError(Exception):
    """The base of the others; raised itself when what is stored is damaged or too new."""


class StoreUnavailableError(StoreError):
    """The store could not be read or written. It is always safe to sync again."""


class StoreResetError(StoreError):
    """The store no longer holds what this policy last saw in it."""


class MergeError(StoreError, ValueError):
    """This policy cannot be merged correctly with those in the store."""
