"""The policies that take a context. They are imported when first used."""

from cbandit.policies.contextual.auto_linear import AutoLinear
from cbandit.policies.contextual.linear_thompson import LinearThompson
from cbandit.policies.contextual.linucb import LinUCB

__all__ = ["AutoLinear", "LinUCB", "LinearThompson"]
