"""Share tokens and embeddings between two models that read the same texts."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# A key is the tokenizer or the encoder, followed by the texts.
TEXT_CACHE = ContextVar[dict[tuple, Any]]("text_cache")


@contextmanager
def cache_texts() -> Iterator[None]:
    """Within the block, tokenize or encode the same texts only once."""
    with TEXT_CACHE.set({}):
        yield
