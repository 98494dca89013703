"""Segments' offsets in the original texts. They are computed only for the documents that are split."""

from collections.abc import Sequence

from topicd.models.document import Document
from topicd.models.segments.words import Segments, WordSequence
from topicd.models.text.markup import FILLER
from topicd.models.text.preprocessor import Preprocessor
from topicd.models.text.token_locator import TokenLocator
from topicd.models.text.tokenized_corpus import extract_message

MAX_ENCODED_CHARACTERS = 1500  # of a segment, which bounds the encoder's work on a very long text
_TRIMMED_CHARACTERS = f" \t\r\n\xa0\u3000{FILLER},;:，；、–—-"


class SpanFinder:
    def __init__(self, documents: Sequence[Document], words: WordSequence, preprocessor: Preprocessor) -> None:
        self._documents, self._words, self._preprocessor = documents, words, preprocessor
        self._locators: dict[int, TokenLocator] = {}

    def get_whole_span(self, row: int) -> tuple[int, int]:
        return 0, len(self._documents[row].text)

    def find_span(self, row: int, start: int, stop: int) -> tuple[int, int]:
        """Return a segment's offsets, without a leading conjunction."""
        words = self._words
        is_first, is_last = start == words.documents.starts[row], stop == words.documents.stops[row]
        if is_first and is_last:
            return self.get_whole_span(row)
        locator, first_token = self._get_locator(row), int(words.tokens.body.offsets[row])
        low, high = 0, len(locator.text)
        if not is_first:
            skips_word = words.is_conjunction[start] and stop - start > 1
            low = locator.find_offset(words.find_cut_token(start + int(skips_word)) - first_token)
        if not is_last:
            high = locator.find_offset(words.find_cut_token(stop) - first_token)
        text = locator.text[low:high]
        return high - len(text.lstrip(_TRIMMED_CHARACTERS)), low + len(text.rstrip(_TRIMMED_CHARACTERS))

    def extract_documents(self, segments: Segments) -> list[Document]:
        """Return each segment's text without markup and mail parts, or the original of a whole document."""
        documents, is_whole = [], segments.lengths == self._words.stream.lengths[segments.rows]
        for row, start, stop, whole in zip(*(array.tolist() for array in (*segments, is_whole)), strict=True):
            if whole:
                documents.append(self._documents[row])
            else:
                low, high = self.find_span(row, start, stop)
                documents.append(Document(self._get_locator(row).text[low:high][:MAX_ENCODED_CHARACTERS]))
        return documents

    def _get_locator(self, row: int) -> TokenLocator:
        if row not in self._locators:
            body = extract_message(self._documents[row].text, strip_mail=self._preprocessor.strips_mail).body
            self._locators[row] = TokenLocator(self._preprocessor.tokenizer, body)
        return self._locators[row]
