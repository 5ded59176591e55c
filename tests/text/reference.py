"""Reference implementations that process one text at a time."""

import re

from selectolax.lexbor import LexborHTMLParser

from skcq._text.markup import _TAG, _decode_entities
from skcq._text.scripts import split_unspaced_runs
from skcq._text.tokens import normalize_text


def parse_markup(text):
    if not _TAG.search(text):
        text = _decode_entities(text)
    if not _TAG.search(text):
        return text
    document = LexborHTMLParser(text)
    document.strip_tags(["script", "style", "template"])
    return _decode_entities(document.text(separator=" ")).strip()


def tokenize_text(text, tokenizer):
    text = parse_markup(text) if tokenizer["strips_markup"] else text
    for pattern, replacement in tokenizer["text_substitutions"]:
        text = re.sub(pattern, replacement, text)
    text = normalize_text(text)
    for pattern, replacement in tokenizer["chunk_substitutions"]:
        text = re.sub(pattern, replacement, text)
    return re.findall(tokenizer["token_pattern"], split_unspaced_runs(text))
