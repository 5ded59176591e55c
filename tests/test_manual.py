"""The Python examples of each page of the manual run in order, offline."""

import re
import socket
import textwrap
from pathlib import Path

import pytest
from sklearn import config_context

DOC_DIRECTORY = Path(__file__).parents[1] / "doc"
# A Markdown block that cannot run here is fenced as `py`.
BLOCK_PATTERNS = {
    ".md": re.compile(r"^ *```python\n(.*?)^ *```$", re.MULTILINE | re.DOTALL),
    ".rst": re.compile(r"^\.\. code-block:: python\n((?:\n| .*\n)+)", re.MULTILINE),
}


def extract_blocks(page):
    """Return the source of each Python block, padded to keep its line numbers."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, match.start(1)) + textwrap.dedent(match[1])
        for match in BLOCK_PATTERNS[page.suffix].finditer(text)
    ]


PAGES = [
    page
    for page in sorted(DOC_DIRECTORY.iterdir())
    if page.suffix in BLOCK_PATTERNS and extract_blocks(page)
]


def test_pages_of_both_formats_have_examples():
    assert {"index.rst", "auto.md"} <= {page.name for page in PAGES}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    def reject_connection(self, address):
        pytest.fail(f"{page.name} connects to {address}")

    monkeypatch.setattr(socket.socket, "connect", reject_connection)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    with config_context():  # Restores the configuration if the page changes it.
        for source in extract_blocks(page):
            exec(compile(source, page, "exec"), namespace)
