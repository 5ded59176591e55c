import numpy as np
import pytest

from skcq._text.cache import cache_texts
from skcq._text.markup import strip_markup
from skcq._text.tokens import BOUNDARY, build_tokenizer, tokenize_texts
from tests.text.reference import parse_markup, tokenize_text


def split_stream(stream):
    return [
        [stream.words[i] for i in stream.word_indices[stream.text_indices == row]]
        for row in range(stream.n_texts)
    ]


EXAMPLES = [
    ("It won\u2019t work, John's sure", "it won't work john sure"),
    ("<p>Caf&eacute;</p><style>p {color: red}</style>open<br>now", "café open now"),
    ("&lt;b&gt;bold&lt;/b&gt; R&amp;D", "bold r d"),
    ("List<String> in a <div>", "list string in a div"),
    ("see (https://a.example/x?y=1) or www.example.com/z", "see or"),
    ("mail first.last+tag@mail.example.org today", "mail today"),
    ("2024-03-11T10:00:01Z 10.0.0.1 u1003 9f3c2ab1 ORD-20240 failed", "ord failed"),
    ("abcdefab-cdef-4bcd-afab-abcdefabcdef done", "done"),
    ("Mon, 11 Mar 2024 10:00 Tue Mar 12 boot", "boot"),
    ("March for science in May", "march for science in may"),
    ("mp3 utf8 404 C++ and C#", "mp3 utf8 404 c++ and c#"),
    ("great👍🏽❤️ 🇧🇷", "great 👍 ❤ 🇧🇷"),
    ("\uff21\uff22 İptal खेती", "ab iptal खेती"),
    ("足球比赛的门票 サッカーの試合", "足球 球比 比赛 门票 サッカー 試合"),
    ("a\x01b \ud800 <b>c\ud800</b>", "a b c"),
    ("", ""),
]


@pytest.mark.parametrize(("text", "expected"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_tokens(text, expected):
    (tokens,) = split_stream(tokenize_texts([text], build_tokenizer()))
    assert [token for token in tokens if token != BOUNDARY] == expected.split()


def test_stream_matches_reference():
    rng = np.random.default_rng(0)
    chunks = " ".join(text for text, _ in EXAMPLES).split()
    texts = [
        " ".join(chunks[i] for i in rng.integers(len(chunks), size=rng.integers(8)))
        for _ in range(600)
    ]
    tokenizer = build_tokenizer()
    expected = [tokenize_text(text, tokenizer) for text in texts]
    assert split_stream(tokenize_texts(texts, tokenizer)) == expected


def test_ngrams_do_not_span_texts():
    stream = tokenize_texts(["top up top", "up top up", ""], build_tokenizer())
    starts, indices = stream.match_ngrams(["up top", "top up", "top unseen"])
    assert starts.tolist() == [0, 1, 3, 4]
    assert indices.tolist() == [1, 0, 0, 1]


def test_grouped_ngrams_match_counting():
    rng = np.random.default_rng(0)
    words = rng.choice(list("abcdefgh"), 300).tolist()
    stream = tokenize_texts([" ".join(words)], build_tokenizer())
    bigrams = stream.format_ngrams(np.arange(299), 2)
    starts, groups, counts = stream.group_ngrams(np.arange(299), 2, 6)
    assert starts.tolist() == [i for i in range(299) if bigrams.count(bigrams[i]) >= 6]
    assert counts[groups].tolist() == [bigrams.count(bigrams[i]) for i in starts]


@pytest.mark.parametrize("text", ["a < b and c > d", "?a=1&copy=2", "<3 you"])
def test_plain_text_is_not_markup(text):
    assert list(strip_markup([text])) == [text]


def test_fragments_are_parsed_like_documents():
    names = "p b div a table tr td li br select svg pre textarea form meta title script"
    pieces = [tag.format(name) for tag in ("<{}>", "</{}>") for name in names.split()]
    pieces += ["word", " ", "\n", "&amp;", "<", "<!--", "-->", "\xe9", "<a href=x>"] * 3
    rng = np.random.default_rng(0)
    texts = list(map("".join, rng.choice(pieces, (2000, 10))))
    assert list(strip_markup(texts)) == list(map(parse_markup, texts))


def test_cached_tokens_depend_on_the_texts_and_the_tokenizer():
    tokenizer = build_tokenizer()
    with cache_texts():
        stream = tokenize_texts(["a 12345"], tokenizer)
        assert tokenize_texts(["a 12345"], build_tokenizer()) is stream
        assert tokenize_texts(["b 12345"], tokenizer) is not stream
        other = build_tokenizer(removes_identifiers=False)
        assert tokenize_texts(["a 12345"], other) is not stream
