"""The sliced parser against the standard decoder, with slices so short that every text spans many."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.stored_rows import seeded
from topicd.core import json_parser
from topicd.core.json_parser import SlicedParser

strings = st.text('a,:[]{}"\\\n é😀', max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | strings,
    lambda children: st.lists(children, max_size=5) | st.dictionaries(strings, children, max_size=5),
)
slice_sizes = st.integers(1, 80)


def parse_in_slices(text, slice_characters):
    with patch.object(json_parser, "SLICE_CHARACTERS", slice_characters):
        return SlicedParser(text, json.JSONDecoder()).parse()


def get_outcome(function, *arguments):
    try:
        return repr(function(*arguments))
    except json.JSONDecodeError:
        return "invalid"


@seeded
@given(values, slice_sizes, st.sampled_from([None, 1]), st.integers(0, 12))
def test_valid_json_matches_standard_decoder(value, slice_characters, indent, extra_nesting):
    text = "[" * extra_nesting + json.dumps(value, indent=indent) + "]" * extra_nesting
    assert repr(parse_in_slices(text, slice_characters)) == repr(json.loads(text))


@pytest.mark.parametrize("slice_characters", [1, 7, 20, 1000])
def test_single_character_edits_match_standard_decoder(slice_characters):
    text = '{"a": [1, "b,]\\"", [], {"c": {}}, [2.5, null]], "a2": true}'
    for index in range(len(text) + 1):
        for replacement in ["", *',:[]{}" 1']:
            for end in (index, index + 1):
                edited = text[:index] + replacement + text[end:]
                assert get_outcome(parse_in_slices, edited, slice_characters) == get_outcome(json.loads, edited), edited


def test_punctuation_in_strings_is_not_counted():
    parser = SlicedParser('{"a": ["[,:{", 1], "b": {"c": "]"}}', json.JSONDecoder())
    parser.parse()
    assert (parser.value_count, parser.container_count, parser.key_count) == (6, 3, 3)
