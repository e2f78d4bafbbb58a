import json
from dataclasses import dataclass

import numpy as np
import pytest

from rankfill.methods.noise import Noise
from rankfill.records import flatten, record, restore


def test_records_come_back_through_json_and_an_array_is_stored_once():
    shared, arrays = np.arange(3.0), {}
    described = flatten({"noise": Noise(shared, shared, np.float32(0.5)), "plain": (None, "a", 1)}, arrays)
    back = restore(json.loads(json.dumps(described)), arrays)
    assert len(arrays) == 1
    assert (back["plain"], back["noise"].grain, back["noise"].shares.tolist()) == ((None, "a", 1), 0.5, [0, 1, 2])


def test_only_records_are_stored_or_built():
    @dataclass
    class Stranger:
        size: int

    with pytest.raises(TypeError, match="not a record"):
        flatten(Stranger(1), {})
    with pytest.raises(KeyError):
        restore({"record": "Popen", "fields": {}}, {})


def test_two_records_cannot_share_a_name():
    with pytest.raises(TypeError, match="Two records"):
        record(type("Noise", (), {}))
