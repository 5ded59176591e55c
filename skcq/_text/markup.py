"""Extract the visible text from HTML."""

import html
import re
from collections.abc import Iterable, Iterator
from typing import Any

lazy from selectolax.lexbor import LexborHTMLParser

# An end tag, a void element or an attribute. A start tag alone is often content, as
# in "List<String>" or "How to center a <div>".
_TAG = re.compile(
    r"<(?:/[a-z][\w:-]*\s*>|[bh]r\s*/?>|p>|!--|[a-z][\w:-]*\s+[\w:-]+=[^<>]*>)",
    re.IGNORECASE,
)
# html.unescape alone also decodes names without a semicolon, as in "?a=1&copy=2".
_ENTITY = re.compile(r"&(?:amp;)*#?\w+;")
_INVISIBLE_TAGS = ["script", "style", "template"]
# Without these tags, a text is parsed the same as a fragment and as a document.
_DOCUMENT_TAG = re.compile(
    r"</?(?:!doctype|html|head|body|title|frame|no[sf]|script|style|template)",
    re.IGNORECASE,
)
# A document keeps the memory of the fragments that it has parsed.
_TEXTS_PER_DOCUMENT = 256


def strip_markup(texts: Iterable[str]) -> Iterator[str]:
    """Yield each text without HTML tags, and with character references decoded."""
    body: Any = None
    expiry = 0
    for index, text in enumerate(texts):
        if "&" in text and not _TAG.search(text):
            text = _decode_entities(text)
        if "<" not in text or not _TAG.search(text):
            yield text
            continue
        if _DOCUMENT_TAG.search(text):
            document = LexborHTMLParser(text)
            document.strip_tags(_INVISIBLE_TAGS)
            text = document.text(separator=" ")
        else:
            # Creating a document takes three times as long as parsing a short text.
            if index >= expiry:
                body = LexborHTMLParser("").body
                expiry = index + _TEXTS_PER_DOCUMENT
            body.inner_html = text.encode(errors="ignore").decode()  # Lone surrogates.
            text = body.text(separator=" ")
        yield _decode_entities(text).strip()


def _decode_entities(text: str) -> str:
    return _ENTITY.sub(lambda match: html.unescape(html.unescape(match[0])), text)
