"""Grids of numbers as inline PNG images, one pixel a cell."""

from __future__ import annotations

import base64
import struct
import zlib
from collections.abc import Sequence

import numpy as np

from rankfill.data.entries import Array

# Each ramp runs evenly in lightness, and can be read with any kind of colour vision.
VALUES = ("#f3dc6b", "#8ccb96", "#35a3b5", "#2563a8", "#202a6b")
COVERAGE = ("#ffffff", "#b4c7e3", "#7399cd", "#3f6fb0")
# For levels, which have no order: the colours of Okabe and Ito, and grey. They recur in a column with more.
LEVELS = ("#e69f00", "#cc79a7", "#56b4e9", "#d55e00", "#009e73", "#bbbbbb", "#f0e442")

_SHADES = 61  # more than the eye tells apart in a small cell, and few enough to compress well


def image_uri(levels: Array, ramp: Sequence[str]) -> str:
    """A `data:` address for a grid of levels from 0 to 1. NaN is transparent."""
    height, width = levels.shape
    shades = np.where(np.isnan(levels), _SHADES, np.round(np.clip(levels, 0, 1) * (_SHADES - 1)))
    scanlines = np.pad(shades.astype(np.uint8), ((0, 0), (1, 0)))  # each starts with its filter type: none
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 8, 3, 0, 0, 0),  # 8 bits a pixel, into a palette
        b"PLTE": _palette(ramp) + bytes(3),
        b"tRNS": b"\xff" * _SHADES + b"\x00",
        b"IDAT": zlib.compress(scanlines.tobytes()),
        b"IEND": b"",
    }
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in chunks.items()
    )
    return "data:image/png;base64," + base64.b64encode(png).decode("ascii")


def _palette(ramp: Sequence[str]) -> bytes:
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in ramp])
    places = np.linspace(0, len(ramp) - 1, _SHADES)
    channels = [np.interp(places, np.arange(len(ramp)), channel) for channel in stops.T]
    return np.column_stack(channels).round().astype(np.uint8).tobytes()
