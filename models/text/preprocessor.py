"""A model's text preprocessing: removal of markup, mail structure, boilerplate and ignored terms."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, pairwise

import numpy as np

from topicd.models.arrays import Array
from topicd.models.document import Document
from topicd.models.text.blocks import split_blocks
from topicd.models.text.boilerplate import hash_words, mark_boilerplate
from topicd.models.text.ignored_terms import IgnoredTerms
from topicd.models.text.markup import FILLER
from topicd.models.text.prose import remove_from_prose
from topicd.models.text.tokenized_corpus import (
    FIRST_WORD_ID,
    TokenizedCorpus,
    extract_message,
    tokenize_body,
    tokenize_documents,
)
from topicd.models.text.tokenizer import Span, Tokenizer


@dataclass(frozen=True)
class Preprocessor:
    strips_mail: bool
    """Whether mail headers, quotes and signatures are removed."""
    boilerplate_hashes: Array
    tokenizer: Tokenizer
    filters_prose: bool = False
    """Whether the encoder's text loses handles, addresses and URLs. False in format 1 and with `preset=paper`."""
    stop_terms: IgnoredTerms = field(default_factory=IgnoredTerms)
    """The user's stop words, for the encoder's text. The vocabulary excludes them from the tokens."""
    column_terms: IgnoredTerms = field(default_factory=IgnoredTerms)
    """The terms that reveal an `ignore_column`, for both the tokens and the encoder's text."""

    def tokenize(self, documents: Iterable[Document]) -> TokenizedCorpus:
        tokens = tokenize_documents(documents, self.tokenizer, strip_mail=self.strips_mail)
        if len(self.boilerplate_hashes):
            tokens = tokens.mask_tokens(self._mark_boilerplate_tokens(tokens))
        return self.column_terms.mask_corpus(tokens)

    def find_spans(self, text: str) -> list[Span]:
        """Return the span in `text` of each body word that `tokenize` returns."""
        body = extract_message(text, strip_mail=self.strips_mail).body
        kept = list(compress(self.tokenizer.split_spans(body), ~self._mark_boilerplate_words(body)))
        return list(compress(kept, ~self.column_terms.mark_words([span.word for span in kept])))

    def extract_prose(self, text: str) -> str:
        """Return the subject and the body without boilerplate and ignored text, for the sentence encoder."""
        body, subject, _ = extract_message(text, strip_mail=self.strips_mail)
        if len(self.boilerplate_hashes) and (is_boilerplate := self._mark_boilerplate_words(body)).any():
            # A word is removed together with the punctuation that follows it.
            offsets = [0, *(span.start for span in self.tokenizer.split_spans(body)), len(body)]
            body = "".join(body[start:end] for start, end in compress(pairwise(offsets), [True, *~is_boilerplate]))
        blocks = (" ".join(block.replace(FILLER, "").split()) for block in split_blocks(subject + body))
        return " ".join(filter(None, map(self._filter_prose, blocks)))

    def _filter_prose(self, text: str) -> str:
        if not self._prose_terms:
            return remove_from_prose(text, ()) if self.filters_prose else text
        spans = list(self.tokenizer.split_spans(text))
        return remove_from_prose(text, compress(spans, self._prose_terms.mark_words([span.word for span in spans])))

    @cached_property
    def _prose_terms(self) -> IgnoredTerms:
        return IgnoredTerms(self.stop_terms.terms | self.column_terms.terms)

    def _mark_boilerplate_words(self, body: str) -> Array:
        tokens = tokenize_body(body, self.tokenizer)
        return np.asarray(self._mark_boilerplate_tokens(tokens)[tokens.body.ids >= FIRST_WORD_ID])

    def _mark_boilerplate_tokens(self, tokens: TokenizedCorpus) -> Array:
        return mark_boilerplate(tokens, hash_words(tokens.words), self.boilerplate_hashes)
