import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowsvc import Abstention
from knowsvc.chat.request import ChatBody, ChatRequest
from knowsvc.errors import KnowsvcError, RequestError
from knowsvc.settings import Settings

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "flag", "early", "user", "text"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["role", "content", "type"]), inner),
    max_leaves=6,
)


@pytest.mark.parametrize(
    ("value", "mode"), [(None, "off"), ({}, "off"), ({"mode": None}, "off"), (True, "abstain"), (False, "flag")]
)
def test_short_forms_and_the_servers_default(value, mode):
    assert Abstention.parse(value, "off").mode == mode


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"colour": None}, "colour"),
        ({"mode": "maybe"}, "mode"),
        ({"mode": "hedge", "message": "No."}, "message"),
        ({"mode": "hedge", "decide": "early"}, "decide"),
        ({"sentences": True, "decide": "early"}, "sentences"),
        ({"sentences": True, "mode": "off"}, "sentences"),
        ({"phrasing": "cautious"}, "phrasing"),
        ({"min_confidence": 1.1}, "min_confidence"),
        ({"min_confidence": "0.5"}, "min_confidence"),
        ({"min_confidence": 0.5, "max_risk": 0.1}, "max_risk"),
        ({"max_risk": 0}, "max_risk"),
        ({"samples": 3}, "samples"),
        ({"samples": 4, "decide": "early"}, "samples"),
        ({"mode": "flag", "message": "No."}, "message"),
        ({"mode": "off", "min_confidence": 0}, "min_confidence"),
        ({"mode": "off", "decide": "early"}, "decide"),
        ({"language": "fr"}, "language"),
    ],
)
def test_a_refusal_names_the_field(options, field):
    with pytest.raises(RequestError, match=f"abstention.{field}") as refusal:
        Abstention.parse(options, "flag")
    assert refusal.value.param == f"abstention.{field}"


def test_defaults_may_be_spelled_out():
    spelled = {"sentences": False, "phrasing": "default", "samples": 0, "audit": True, "decide": "after"}
    assert Abstention.parse(spelled, "flag") == Abstention(mode="flag")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.dictionaries(st.sampled_from(list(Abstention.model_fields)), JSON, max_size=2),
    st.dictionaries(st.sampled_from(list(ChatBody.model_fields)), JSON, max_size=2),
)
def test_any_json_is_accepted_or_refused_with_a_400(options, fields):
    try:
        assert Abstention.parse(options, "flag").mode is not None
        assert ChatRequest.parse({"messages": [{"role": "user", "content": "Hi"}], **fields}).messages
    except RequestError as error:
        assert error.status == 400


def test_settings_read_keys_and_name_a_bad_variable(monkeypatch):
    monkeypatch.setenv("KNOWSVC_API_KEYS", "k-one, k-two,")
    loaded = Settings.load()
    assert [key.get_secret_value() for key in loaded.api_keys] == ["k-one", "k-two"]
    assert "k-one" not in repr(loaded)
    monkeypatch.setenv("KNOWSVC_MIN_CONFIDENCE", "high")
    with pytest.raises(KnowsvcError, match="KNOWSVC_MIN_CONFIDENCE"):
        Settings.load()
