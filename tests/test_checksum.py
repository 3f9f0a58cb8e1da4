"""The checksum is zlib's."""

import zlib

import numpy as np
import pytest

from cbandit.checksum import crc32

DATA = memoryview(np.random.default_rng(0).bytes(1_000_003))


@pytest.mark.parametrize("value", [0, 1, 0x9E3779B9, 0xFFFFFFFF])
def test_any_length_alignment_and_start(value):
    edges = [4800 * spans + offset for spans in range(1, 12) for offset in (-1, 0, 1, 3, 17)]
    for size in 0, 1, *edges, 1_000_000:
        part = DATA[size % 3 :][:size]
        assert crc32(part, value) == zlib.crc32(part, value), size


def test_anything_but_contiguous_bytes_is_refused():
    for data in "text", None, DATA[::2]:
        with pytest.raises((TypeError, BufferError)):
            crc32(data)
