"""The report in a real browser. These tests are skipped unless Chromium is on PATH."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")

# Runs in a page that holds the report in a frame, and reads the report's layout from there.
PROBE = """
addEventListener("load", () => {
  const frame = frames[0], page = frame.document, all = query => [...page.querySelectorAll(query)];
  const box = element => element.getBoundingClientRect();
  const width = page.documentElement.clientWidth;
  document.body.textContent = JSON.stringify({
    ran: frame.ran ?? null,
    title: page.title,
    fetched: frame.performance.getEntriesByType("resource").map(entry => entry.name),
    overflow: page.documentElement.scrollWidth - width,
    verdictBottom: box(page.querySelector("#verdict h2")).bottom,
    verdictColour: frame.getComputedStyle(page.querySelector("#verdict")).backgroundColor,
    pictures: all("svg").map(svg => Math.min(box(svg).width, box(svg).height)),
    cutOff: all("svg text").filter(text => box(text).left < 0 || box(text).right > width).length,
    images: [...document.images].map(image => image.naturalWidth),
  });
});
"""


def open_in_browser(source, width, folder):
    images = "".join(f'<img src="{uri}">' for uri in re.findall(r'href="(data:[^"]+)"', source))
    frame = f'<iframe width="{width}" height="800" srcdoc="{html.escape(source)}"></iframe>'
    page = folder / "probe.html"
    page.write_text(f'<!DOCTYPE html><meta charset="utf-8"><script>{PROBE}</script><body>{frame}{images}', "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *FLAGS, *as_root, f"--user-data-dir={folder / 'profile'}", "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.DOTALL)[1]))


@pytest.mark.parametrize("width", [390, 1280])
def test_the_report_lays_out_on_a_phone_and_on_a_desktop(table_fit, hostile, tmp_path, width):
    table_fit.report(tmp_path / "report.html", title=hostile)
    source = (tmp_path / "report.html").read_text("utf-8")
    if width == 390:  # once without the page's policy, which would hide a label that was not escaped
        source = source.replace("Content-Security-Policy", "")
    seen = open_in_browser(source, width, tmp_path)
    assert (seen["ran"], seen["title"], seen["fetched"]) == (None, hostile, [])
    assert (seen["overflow"], seen["cutOff"]) == (0, 0)
    assert seen["verdictBottom"] < 400
    assert seen["verdictColour"] != "rgba(0, 0, 0, 0)"
    assert len(seen["pictures"]) == 6
    assert min(seen["pictures"]) > 150
    assert seen["images"] == [8, 8, 8]
