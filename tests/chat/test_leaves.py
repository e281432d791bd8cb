import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc.chat.draft import Draft
from knowsvc.chat.leaves import MOST_LEAVES, MOST_LEVELS, Malformed, call_leaves, json_leaves
from knowsvc.evaluation.grading.values import leaves as plain_leaves
from tests.support.drafts import call, draft_of

TEXT = {"type": "string"}
WEATHER = {"name": "weather", "parameters": {"properties": {"city": TEXT, "days": {"type": "integer"}, "unit": TEXT}}}
_scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
_values = st.recursive(_scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12)


def written(draft, leaves):
    tokens = {leaf.path: draft.tokens_spelling(leaf.span) if leaf.span else [] for leaf in leaves}
    return {path: "".join(token.text for token in each).strip() for path, each in tokens.items()}


def written_in(text, schema):
    draft = draft_of(text)
    return written(draft, json_leaves(draft, schema))


def reason(work, *arguments, **options):
    with pytest.raises(Malformed) as caught:
        work(*arguments, **options)
    return caught.value.reason


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(_values, min_size=1), st.sampled_from([None, 2]), st.booleans())
def test_every_leaf_has_its_pointer_and_the_tokens_that_wrote_it(value, indent, in_ascii):
    draft = draft_of(json.dumps(value, indent=indent, ensure_ascii=in_ascii))
    leaves = json_leaves(draft, {})
    assert [(leaf.path, leaf.value) for leaf in leaves] == list(plain_leaves(value, ""))
    assert list(written(draft, leaves).values()) == [json.dumps(leaf.value, ensure_ascii=in_ascii) for leaf in leaves]


def test_a_number_keeps_its_spelling_and_markup_in_a_text_is_text():
    found = written_in('{"a": 5.50, "b": "**x** [1]", "c": 1e3}', {})
    assert found == {"/a": "5.50", "/b": '"**x** [1]"', "/c": "1e3"}


def test_a_property_that_is_left_out_is_a_claim_where_the_model_passed_it():
    item = {"properties": {"name": TEXT, "note": TEXT, "price": {}, "tax": {}}}
    schema = {"$defs": {"item": item}, "items": {"anyOf": [{"$ref": "#/$defs/item"}, {"type": "null"}]}}
    draft = draft_of('[{"name": "tea", "price": 3}]')
    assert written(draft, (leaf for leaf in json_leaves(draft, schema) if leaf.kind == "missing")) == {
        "/0/note": "price",
        "/0/tax": "3}",
    }


def test_of_a_union_only_the_member_that_was_written_can_lack_properties():
    schema = {
        "oneOf": [{"properties": {"iban": TEXT}, "required": ["iban"]}, {"properties": {"card": TEXT, "cvc": TEXT}}]
    }
    assert [leaf.path for leaf in json_leaves(draft_of('{"card": "1"}'), schema)] == ["/card", "/cvc"]


def test_a_value_that_the_schema_dictates_has_no_tokens():
    schema = {"properties": {"kind": {"const": "order"}, "size": {"enum": ["s", "m"]}}}
    assert written_in('{"kind": "order", "size": "m"}', schema) == {"/kind": "", "/size": '"m"'}


@pytest.mark.parametrize("text", ['{"n": 1', '{"n": "1"}', "{}", '{"n": NaN}', '{"n": 1} and more', "", "No."])
def test_what_is_not_json_or_breaks_its_schema_is_incomplete(text):
    schema = {"properties": {"n": {"type": "number"}}, "required": ["n"]}
    assert reason(json_leaves, draft_of(text), schema) == "incomplete"


def test_json_that_parses_is_still_incomplete_where_it_was_cut_off():
    assert reason(json_leaves, draft_of("12", cut_off=True), {}) == "incomplete"


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "#"},
        {"anyOf": [{"$ref": "#"}, {"$ref": "#"}, {"type": "object"}]},
        {"$ref": "http://127.0.0.1:9/schema.json"},
        {"type": "dict", "properties": [1], "enum": 3, "items": 7, "anyOf": {}},
    ],
)
def test_a_schema_that_cannot_be_read_or_never_ends_costs_no_answer(schema):
    assert written_in('{"a": [1]}', schema) == {"/a/0": "1"}


def test_a_code_block_is_read_only_where_no_grammar_forbade_it():
    draft = draft_of('Here it is:\n```json\n{"a": 1}\n```')
    assert written(draft, json_leaves(draft, None)) == {"/a": "1"}
    assert reason(json_leaves, draft, {}) == "incomplete"


@pytest.mark.parametrize(
    "text", [json.dumps([1] * (MOST_LEAVES + 1)), *("[" * n + "]" * n for n in (MOST_LEVELS + 2, 9999))]
)
def test_past_the_limits_it_fails_closed(text):
    assert reason(json_leaves, draft_of(text), {}) == "too_many_fields"


@pytest.mark.parametrize(
    ("spelled", "name"),
    [
        ('<call>\n{"name": "weather", "arguments": {"city":"São Paulo","days":3}}</call>', '<call>\n{"name": "weather'),
        ("<think>\nweather days 3</think>\n[weather(city='São Paulo', days=3)]", "[weather"),
        ("<function=weather>\n<parameter=city>\nSão Paulo\n</parameter><parameter=days>\n3\n", "<function=weather"),
    ],
)
def test_a_calls_values_are_found_in_whatever_form_the_model_wrote_them(spelled, name):
    draft = draft_of(spelled, [call("weather", json.dumps({"city": "São Paulo", "days": 3}))])
    found = {
        path: text.strip("\"'") for path, text in written(draft, call_leaves(draft, [WEATHER], forced=False)).items()
    }
    assert found.pop("/0/arguments/unit")
    assert found == {"/0/name": name, "/0/arguments/city": "São Paulo", "/0/arguments/days": "3"}


def test_a_tool_that_the_caller_named_is_no_claim_of_the_models():
    name, *_ = call_leaves(draft_of("{}", [call("weather", "{}")]), [WEATHER], forced=True)
    assert (name.path, name.span) == ("/0/name", None)


@pytest.mark.parametrize(
    "made", [call("other", "{}"), call("weather", '{"city'), call("weather", '{"days": "x"}'), call("weather", "3")]
)
def test_an_unknown_tool_or_broken_arguments_are_incomplete(made):
    assert reason(call_leaves, draft_of("x", [made]), [WEATHER], forced=False) == "incomplete"


def test_a_streams_pieces_join_into_whole_calls():
    draft = Draft()
    for index, function in [
        (0, {"name": "a"}),
        (0, {"arguments": '{"x"'}),
        (1, {"name": "b"}),
        (0, {"arguments": ":1}"}),
    ]:
        draft.add({"delta": {"tool_calls": [{"index": index, "function": function}]}})
    assert [tuple(each["function"].values()) for each in draft.tool_calls] == [("a", '{"x":1}'), ("b", "")]
