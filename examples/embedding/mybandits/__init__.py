"""A loop that embeds any cbandit policy, a new policy and a new environment."""

from mybandits.gradient import Gradient
from mybandits.loop import play
from mybandits.seasons import Seasons

__all__ = ["Gradient", "Seasons", "play"]
