"""Why a sync failed. After any of these the policy is as it was, and keeps what it has learned."""


class StoreError(Exception):
    """The base of the others; raised itself when what is stored is damaged or too new."""


class StoreUnavailableError(StoreError):
    """The store could not be read or written. It is always safe to sync again."""


class StoreResetError(StoreError):
    """This is not the bandit that the policy has followed."""


class MergeError(StoreError, ValueError):
    """This policy cannot be merged correctly with those in the store."""
