"""One name has one meaning in the whole package."""

import re
from collections import Counter
from pathlib import Path

import rankfill


def test_no_two_classes_share_a_name():
    sources = (path.read_text("utf-8") for path in Path(rankfill.__file__).parent.rglob("*.py"))
    counts = Counter(name for source in sources for name in re.findall(r"^class ([A-Z]\w*)", source, re.MULTILINE))
    assert [name for name, count in counts.items() if count > 1] == []
