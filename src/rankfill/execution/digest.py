"""A checksum of observations that does not depend on their order, or on how they are cut up."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from rankfill.data.entries import FIELD_DEFAULTS, ROWS, Entries
from rankfill.execution.matrix import Matrix
from rankfill.execution.shard import Shard

_CHUNK = 1 << 15  # entries at a time, so that the temporaries stay in the cache


def digest(entries: Entries) -> int:
    """The sum of a 64-bit hash of each entry."""
    return combined(_of_chunk(entries.take(slice(start, start + _CHUNK))) for start in range(0, len(entries), _CHUNK))


def matrix_digest(matrix: Matrix) -> int:
    """`digest` of all of a matrix's entries, worked out where they are."""
    return combined(matrix.map(ROWS, _of_shard))


def combined(digests: Iterable[int]) -> int:
    """The digest of several lists of entries taken together."""
    return sum(digests) % 2**64


def _of_shard(shard: Shard) -> int:
    return digest(shard.entries())


def _of_chunk(entries: Entries) -> int:
    from pandas.util import hash_array

    cells = hash_array((entries.rows.astype(np.int64) << 32) | entries.cols)
    for name in sorted(entries.fields):  # a field's default adds nothing, so it does not matter which parts have it
        cells += (entries.fields[name] - FIELD_DEFAULTS[name]).astype(np.float64).view(np.uint64)
    return int(hash_array(cells ^ entries.values.astype(np.float64).view(np.uint64)).sum())
