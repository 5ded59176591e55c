"""Convert the text state in pickles of skcq 0.2.0."""

from collections.abc import Mapping

from skcq._text.scripts import JOINERS, UNSPACED_LETTERS, get_combining_marks
from skcq._text.tfidf import TfidfModel
from skcq._text.tokens import Tokenizer
from skcq._typing import FloatArray


def migrate_tfidf_state(fields: Mapping[str, dict[str, int] | FloatArray]) -> dict:
    """Return the `TfidfModel` fields that transform as a stored `Words` or `Topics`."""
    vocabulary = fields["vocabulary"]
    idf = fields["idf"]
    assert isinstance(vocabulary, dict)
    assert not isinstance(idf, dict)
    word = rf"\w[\w{get_combining_marks()}{JOINERS}]+"
    tokenizer = Tokenizer(
        strips_markup=False,
        text_substitutions=[],
        chunk_substitutions=[],
        token_pattern=f"[{UNSPACED_LETTERS}]+|{word}",
    )
    return TfidfModel(
        tokenizer=tokenizer,
        stop_lists=[],
        boilerplate=[],
        vocabulary=vocabulary,
        phrases=[],
        terms=[str(term) for term in vocabulary],
        term_weights=idf,
    )._asdict()
