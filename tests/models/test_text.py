import html

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from topicd.models.document import Document
from topicd.models.options import TrainingOptions
from topicd.models.text.corpus import read_corpus
from topicd.models.text.preprocessor import Preprocessor
from topicd.models.text.tokenized_corpus import FIRST_WORD_ID
from topicd.models.text.tokenizer import get_tokenizer
from topicd.models.text.vocabulary import Vocabulary

PREPROCESSOR = Preprocessor(strips_mail=True, boilerplate_hashes=np.zeros(0, dtype=np.int64), tokenizer=get_tokenizer())
BODY = "The kettle leaks again"


def tokenize_body(text):
    tokens = PREPROCESSOR.tokenize([Document(text)])
    return [tokens.words[word] for word in tokens.body.ids if word >= FIRST_WORD_ID]


MAIL = """From: ann@example.org (Ann Lee)
Subject: Re: engine trouble
Organization: Acme

In article <12@example.org> bob@example.org writes:
> Oil leaks.

New gasket is in now.
--\x20
Ann Lee, Acme sales
"""


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("The Moon's orbit, in 1969: x11 a", "the moon orbit in x11"),
        ("I won't say we won", "say we won"),
        ("Good<br /><b>film</b> &amp; cast, 3 < 4", "good film cast"),
        ("Write to ann.lee@example.org or see https://example.org/help now", "write to or see now"),
        ("cafe\u0301 Café İstanbul हिन्दी", "café café istanbul हिन्दी"),
        (MAIL, "new gasket is in now"),
        (MAIL.replace("\n", "\r\n"), "new gasket is in now"),
        (
            MAIL.replace("-- \nAnn Lee, Acme sales", "\nAnn Lee\nFax 555-0100"),
            "new gasket is in now",
        ),
        (MAIL.replace("Re: ", ""), "engine trouble new gasket is in now"),
        (f"see M{'AB+CD,' * 10} file", "see file"),
        ("BILLING/REFUND/CHARGEBACK/ESCALATION/URGENT", "billing refund chargeback escalation urgent"),
        ("银行r&eacute;sum&eacute;", "银行 résumé"),
        ("awww.this inter\xadnational", "awww this international"),
        ("price<cost we lose, but margin>zero", "price cost we lose but margin zero"),
        ('<style type="a">p {font: arial}</style><a href="x y" id=z>link</a>', "link"),
        ("billing&registration &#" + "1" * 5000, "billing registration"),
        ("In <i>Hamlet</i> he waits.\nThe senator wrote:", "in hamlet he waits the senator wrote"),
        ("From: a@b.org\nDescription: jams\n\nHi,\n\nlogin as a@b.org fails", "jams hi login as fails"),
        ("From: a@b.org\nTo: c@d.org\n\nSee below\n---\nThe printer jams", "see below the printer jams"),
        ("Product: kettle\nIssue: leaks\n\nRefund\n---\nsoon", "product kettle issue leaks refund soon"),
        ("caf&eacute; <!-- note --><o:p>می‌خواهم</o:p>", "café می‌خواهم"),
        ("On XX/XX/2019 XXXX [redacted] paid DE89370400440532013000 at shop.example.com/cart", "on paid at"),
        ("Call +1 (555) 010-0199 or tel5550100199, card 4111-1111-1111-1111", "call or card"),
        ("See below\n> The printer jams", "see below the printer jams"),
        ("On Monday 3 May the senator wrote: taxes must fall", "on monday may the senator wrote taxes must fall"),
        ("It broke down twice\nThanks\n" + "and more " * 7, "it broke down twice thanks " + "and more " * 7),
    ],
)
def test_text_is_tokenized_into_expected_words(text, words):
    assert tokenize_body(text) == words.split()


@pytest.mark.parametrize(
    "trailer",
    [
        "\n\nOn Mon, 4 Jan 2027 at 10:15, Bob <bob@example.org> wrote:\n> Your mortgage\n>> is due",
        "\r\n\r\nOn Mon, Jan 4, 2027 at 10:15 AM Bob Smith <\r\nbob@example.org> wrote:\r\n\r\n> Your mortgage\r\n",
        "\n\nOn Monday, Bob wrote:\n> Your mortgage",
        " On 4/1/27, Bob wrote: Your mortgage is due",
        "\n-----Original Message-----\nYour mortgage",
        "\n\nFrom: Bob Smith\nSent: Monday\nSubject: mortgage\n\nIt is due",
        "\n\nAm 04.01.2027 um 10:15 schrieb Bob:\nIhre Hypothek",
        "<br><div>On Mon, 4 Jan at 10:15, Bob wrote:</div><blockquote>Your mortgage</blockquote>",
        "\n\nBest regards,\nAnn Lee\nMortgage adviser, Acme Bank",
        "\n\nThanks,\nAnn\n\n> Your mortgage",
        "\n-- \nAnn Lee, mortgage adviser at the Acme Bank",
        "\n--\nAnn Lee\nMortgage adviser, Acme Bank",
        "\n\nSent from my iPhone",
    ],
)
def test_trailing_thread_or_signature_is_removed(trailer):
    assert tokenize_body(BODY + trailer) == tokenize_body(BODY)
    assert PREPROCESSOR.extract_prose(BODY + trailer) == BODY
    assert not len(PREPROCESSOR.tokenize([Document(BODY + trailer)]).quoted.ids)


FRAGMENTS = [
    *MAIL.splitlines(keepends=True),
    "<b>",
    "&eacute;",
    "İ",
    "ﬁ",
    "\xad",
    "信用卡",
    "ภาษาไทย",
    "카드를",
    "\ud83d",
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.text() | st.sampled_from(FRAGMENTS)).map("".join))
def test_spans_are_ordered_within_the_text_and_match_its_words(text):
    spans = PREPROCESSOR.find_spans(text)
    assert [span.word for span in spans] == tokenize_body(text)
    offsets = [offset for span in spans for offset in span[1:]]
    assert offsets == sorted(offsets) and all(0 <= offset <= len(text) for offset in offsets)
    assert all(
        PREPROCESSOR.tokenizer.normalize_word(html.unescape(text[start:end])) == word for word, start, end in spans
    )


def compute_tfidf(*texts):
    vocabulary = Vocabulary(["ant", "bee"], 2, np.array([1, 2], dtype=np.float32), PREPROCESSOR, ["en"])
    return vocabulary.vectorize(map(Document, texts)).tfidf.toarray()


def test_tfidf_is_sublinear_with_unit_rows():
    first = np.array([1 + np.log(2), 2])
    expected = [first / np.linalg.norm(first), [0, 0], [0, 1], [0, 0]]
    np.testing.assert_allclose(compute_tfidf("ant bee ant", "", "bee", "wasp"), expected, rtol=1e-6)


def test_quoted_lines_have_less_weight_than_the_body():
    [(body, quoted)] = compute_tfidf("> bee bee bee bee\n" * 50 + "it was an ant")
    assert body > quoted > 0


def test_stop_words_option_extends_the_built_in_list(synthetic_corpus):
    corpus = read_corpus(
        [Document(f"{text} the") for text in synthetic_corpus.texts[:50]], TrainingOptions(stop_words=["Moon"])
    )
    assert {"the", "moon", "orbit"} & set(corpus.vocabulary.words) == {"orbit"}


def test_user_tokens_bypass_the_tokenizer_and_stop_words(synthetic_corpus):
    documents = [Document("ignored", [*text.split(), "the", "New York"]) for text in synthetic_corpus.texts[:50]]
    words = set(read_corpus(documents, TrainingOptions()).vocabulary.words)
    assert {"the", "New York", "ignored"} & words == {"the", "New York"}


def test_max_vocabulary_limits_only_the_core(synthetic_corpus):
    vocabulary = read_corpus(map(Document, synthetic_corpus.texts), TrainingOptions(max_vocabulary=20)).vocabulary
    assert vocabulary.core_size == 20
    assert len(vocabulary) >= 75


def test_duplicate_documents_are_deduplicated(synthetic_corpus):
    texts = [*synthetic_corpus.texts[:30], *(f"Your parcel z{number}q is on its way" for number in range(100))]
    corpus = read_corpus(map(Document, texts), TrainingOptions())
    assert corpus.distinct_rows.max() <= 30


def test_vocabulary_excludes_personal_data_and_single_document_words(synthetic_corpus):
    private = ["ann.lee@example.org", "555-010-0199", "+44 20 7946 0958", "4111111111111111", "DE89370400440532013000"]
    rows = [
        [*text.split(), *private[: n % 2 * 5], *["zanzibar"] * 9 * (n == 0)]
        for n, text in enumerate(synthetic_corpus.texts)
    ]
    expected = set(" ".join(synthetic_corpus.texts).split())
    for documents in ([Document(" ".join(row)) for row in rows], [Document("", row) for row in rows]):
        assert set(read_corpus(documents * 2, TrainingOptions()).vocabulary.words) == expected
