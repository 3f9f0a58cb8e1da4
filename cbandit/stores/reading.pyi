from cbandit.core.history.tally import Keys
from cbandit.core.policy import Policy
from cbandit.stores.merging import Level
from cbandit.stores.records import Summary
from cbandit.stores.version1 import Fetch

def summary_in(
    data: bytes, queue: list[bytes], fetch: Fetch, usual: Keys = ..., level: Level | None = None
) -> Summary: ...
def policy_of(summary: Summary, name: str) -> Policy: ...
