"""Recognizing non-answers, such as "Not sure". They are frequent and alike, so novelty alone would accept them."""

import numpy as np

from topicd.models.arrays import Array
from topicd.models.languages.function_words import get_non_answer_words
from topicd.models.text.tokenized_corpus import TokenizedCorpus
from topicd.models.text.vocabulary import Vocabulary

MAX_TOKENS = 16  # including punctuation


def mark_non_answers(tokens: TokenizedCorpus, vocabulary: Vocabulary) -> Array:
    """Return whether each document is a non-answer. `tokens` must have its stop words."""
    is_candidate: Array = (tokens.body.lengths <= MAX_TOKENS) & (tokens.subject.lengths == 0) & ~tokens.is_pretokenized
    if not is_candidate.any():
        return is_candidate
    markers, fillers = get_non_answer_words(*vocabulary.languages)
    is_marker, is_filler = (np.fromiter(map(words.__contains__, tokens.words), bool) for words in (markers, fillers))
    is_content = ~(is_marker | is_filler | vocabulary.mark_stop_words(tokens.words))
    marker_counts, content_counts = (
        tokens.body.filter_tokens(mask[tokens.body.ids]).lengths for mask in (is_marker, is_content)
    )
    is_candidate &= (marker_counts > 0) & (content_counts == 0)
    return is_candidate
