"""The parts of Xoshiro256 that need numpy.random, which `import cbandit` does not load."""

from typing import Any

import numpy as np

from cbandit.core.random import rng


class StreamSeeds(np.random.SeedSequence):
    """The seed sequence of a generator as it now stands.

    NumPy's own counts its children. This one draws their entropy from the generator, so the four
    words that a policy saves, copies and reseeds are all that decides what it spawns next.
    """

    def __init__(self, generator: rng.Xoshiro256) -> None:
        super().__init__(generator.state)
        self.generator = generator

    def spawn(self, n_children: int) -> list[Any]:
        return np.random.SeedSequence(self.generator.random_raw(4).tolist()).spawn(n_children)

    def __reduce__(self) -> tuple[Any, ...]:
        return StreamSeeds, (self.generator,)


class Xoshiro256(np.random.BitGenerator):
    """What a cbandit.Xoshiro256 gives as its __class__. Calling it makes a real one."""

    def __new__(cls, seed: Any = None) -> Any:
        return rng.Xoshiro256(seed)
