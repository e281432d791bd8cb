"""Each format's body becomes the chat request that says the same, or is refused by the name of its field."""

import pytest
from transformers import AutoTokenizer

from knowsvc.chat.request import ChatRequest
from knowsvc.engines.describe import template_of
from knowsvc.entrypoints.api.formats import messages_body, responses_body
from knowsvc.entrypoints.api.formats.translation import NotCarriedError
from knowsvc.errors import RequestError

SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CALLS = [
    {"id": name, "type": "function", "function": {"name": "find", "arguments": '{"id": "é"}'}} for name in ("a", "b")
]
CHAT = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Where is it?"}, IMAGE]},
        {"role": "assistant", "content": "Looking.", "reasoning": "Look it up.", "tool_calls": CALLS},
        {"role": "tool", "content": "In Lyon.\nLate.", "tool_call_id": "a"},
        {"role": "tool", "content": "", "tool_call_id": "b"},
        {"role": "user", "content": [IMAGE]},
        {"role": "user", "content": "And now?"},
    ],
    "tools": [{"type": "function", "function": {"name": "find", "parameters": SCHEMA, "strict": True}}],
    "tool_choice": {"type": "function", "function": {"name": "find"}},
    "parallel_tool_calls": False,
    "response_format": {"type": "json_schema", "json_schema": {"name": "response", "schema": SCHEMA}},
    "reasoning_effort": "none",
    "user": "u1",
    "metadata": {"user_id": "u1"},
    "stream": True,
    "stream_options": {"include_usage": True},
    "top_k": 3,
}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
SHARED = {"stream": True, "top_k": 3, "metadata": {"user_id": "u1"}, "service_tier": "auto"}


def texts(kind, *each):
    return [{"type": kind, "text": text} for text in each]


def test_a_responses_body():
    image = {"type": "input_image", "image_url": IMAGE["image_url"]["url"]}
    translation = responses_body.translate(
        SHARED
        | {
            "instructions": "Be brief.",
            "input": [
                {"role": "user", "content": [*texts("input_text", "Where is it?"), image]},
                {"type": "reasoning", "summary": [], "content": texts("reasoning_text", "Look it up.")},
                {"type": "message", "role": "assistant", "content": texts("output_text", "Looking.")},
                *({"type": "function_call", "call_id": each["id"], **each["function"]} for each in CALLS),
                {"type": "function_call_output", "call_id": "a", "output": "In Lyon.\nLate."},
                {"type": "function_call_output", "call_id": "b", "output": [image]},
                {"role": "user", "content": "And now?"},
            ],
            "tools": [{"type": "function", "name": "find", "parameters": SCHEMA, "strict": True, "description": None}],
            "tool_choice": {"type": "function", "name": "find"},
            "parallel_tool_calls": False,
            "text": {"format": {"type": "json_schema", "name": "response", "schema": SCHEMA}, "verbosity": "low"},
            "reasoning": {"effort": "none", "summary": "auto"},
            "user": "u1",
            "safety_identifier": "person-7",
            "max_output_tokens": 5,
            "include": ["message.output_text.logprobs", "reasoning.encrypted_content"],
            "top_logprobs": 2,
            "store": True,
            "previous_response_id": None,
            "stream_options": {"include_obfuscation": False},
        }
    )
    own = {"max_completion_tokens": 5, "logprobs": True, "top_logprobs": 2, "safety_identifier": "person-7"}
    assert ChatRequest.parse(translation.chat_body).body == CHAT | own
    assert translation.conversation.origins == [None, 0, 1, 5, 6, 6, 7]


def test_a_messages_body():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    uses = [{"type": "tool_use", "id": name, "name": "find", "input": {"id": "é"}} for name in "ab"]
    thought = {"type": "thinking", "thinking": "Look it up.", "signature": "s"}
    results = [
        {"type": "tool_result", "tool_use_id": "a", "content": texts("text", "In Lyon.", "Late.")},
        {"type": "tool_result", "tool_use_id": "b", "content": [image]},
    ]
    translation = messages_body.translate(
        SHARED
        | {
            "system": texts("text", "x-anthropic-billing-header: 5f3a"),
            "messages": [
                {"role": "user", "content": [*texts("text", "Where is it?"), image]},
                {"role": "assistant", "content": [thought, *texts("text", "Looking."), *uses]},
                {"role": "user", "content": [*results, *texts("text", "And now?")]},
                {"role": "system", "content": "Be brief."},
            ],
            "tools": [{"name": "find", "input_schema": SCHEMA, "strict": True, "cache_control": {"type": "ephemeral"}}],
            "tool_choice": {"type": "tool", "name": "find", "disable_parallel_tool_use": True},
            "output_config": {"format": {"type": "json_schema", "schema": SCHEMA}, "effort": "high"},
            "thinking": {"type": "disabled"},
            "max_tokens": 5,
            "stop_sequences": ["END"],
        }
    )
    assert ChatRequest.parse(translation.chat_body).body == CHAT | {"max_tokens": 5, "stop": ["END"]}
    assert translation.conversation.origins == [None, 0, 1, 2, 2, 2, 2]


@pytest.mark.parametrize(
    ("shown", "roles"),
    [
        ("messages", ["system", "user", "system"]),
        ("messages | rejectattr('role', 'eq', 'system')", ["system", "user"]),
        ("messages | sort(attribute='role')", ["system", "user"]),
        ("raise_exception('The system turn must be the first')", ["system", "user"]),
    ],
)
def test_a_later_system_turn_stays_in_place_where_the_template_shows_it_there(tiny, shown, roles):
    source = f"{{% for message in {shown} %}}{{{{ message.content }}}}{{% endfor %}}"
    template = template_of(AutoTokenizer.from_pretrained(tiny), source)
    turns = [{"role": role, "content": role} for role in ("system", "user", "system")]
    body = {"system": "Be brief.", "messages": turns, "max_tokens": 5}
    messages = messages_body.translate(body, takes_later_system=template.takes_later_system).conversation.messages
    assert [message["role"] for message in messages] == roles
    assert sum(message["content"].count("system") for message in messages) == 2


def said(*content, role="user"):
    return [{"role": role, "content": list(content)}]


@pytest.mark.parametrize(
    ("fields", "param", "valid"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id", True),
        ({"conversation": {"id": "conv_1"}}, "conversation", True),
        ({"background": True}, "background", True),
        ({"truncation": "auto"}, "truncation", True),
        ({"n": 2}, "n", True),
        ({"tools": [{"type": "web_search"}, {"type": "file_search"}]}, "tools.1.type", True),
        ({"tools": [{"type": "web_search"}], "tool_choice": "required"}, "tool_choice", True),
        ({"tools": [{"type": "web_search"}], "tool_choice": {"type": "web_search"}}, "tool_choice", True),
        ({"tools": [{"type": "namespace", "name": "n", "tools": [{"type": "mcp"}]}]}, "tools.0.tools.0.type", True),
        ({"tools": [{"type": "function", "name": "f"}, {"type": "custom", "name": "f"}]}, "tools.1.name", False),
        ({"tool_choice": {"type": "allowed_tools"}}, "tool_choice", True),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input.0.type", True),
        ({"input": [{"id": "msg_1"}]}, "input.0.type", True),
        ({"input": said({"type": "input_file", "file_id": "f"})}, "input.0.content.0.type", True),
        ({"input": [{"role": "assistant", "content": "It is", "status": "incomplete"}]}, "input.0.status", True),
        ({"input": None}, "input", False),
        ({"input": []}, "input", False),
        ({"input": [{"role": "wizard", "content": "x"}]}, "input.0.role", False),
        ({"input": said({"type": "input_text"})}, "input.0.content.0.text", False),
        ({"input": [{"type": "function_call", "name": "f", "arguments": "{}"}]}, "input.0.call_id", False),
        ({"max_output_tokens": 0}, "max_output_tokens", False),
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools.0.name", False),
        ({"tool_choice": "sometimes"}, "tool_choice", False),
        ({"text": {"format": {"type": "json_schema", "name": "n"}}}, "text.format.schema", False),
    ],
    ids=str,
)
def test_a_responses_body_that_is_refused(fields, param, valid):
    with pytest.raises(RequestError, match=param) as refused:
        responses_body.translate({"input": "Hi"} | fields)
    assert (refused.value.param, isinstance(refused.value, NotCarriedError)) == (param, valid)


@pytest.mark.parametrize(
    ("fields", "param", "valid"),
    [
        ({"tools": [SEARCH], "tool_choice": {"type": "any"}}, "tools.0.type", True),
        ({"tools": [SEARCH, {"type": "bash_20250124", "name": "bash"}]}, "tools.1.type", True),
        ({"messages": said({"type": "document", "source": {"type": "base64"}})}, "messages.0.content.0.source", True),
        ({"messages": said({"type": "tool_reference"})}, "messages.0.content.0.type", True),
        ({"messages": said(*texts("text", "It is"), role="assistant")}, "messages.0.role", True),
        ({"kv_transfer_params": {"do_remote_decode": True}}, "kv_transfer_params", True),
        ({"max_tokens": None}, "max_tokens", False),
        ({"messages": said(role="tool")}, "messages.0.role", False),
        ({"messages": said({"type": "tool_result"})}, "messages.0.content.0.tool_use_id", False),
        ({"system": 5}, "system", False),
        ({"tools": [{"name": "f"}]}, "tools.0.input_schema", False),
        ({"tool_choice": {"type": "tool"}}, "tool_choice.name", False),
    ],
    ids=str,
)
def test_a_messages_body_that_is_refused(fields, param, valid):
    with pytest.raises(RequestError, match=param) as refused:
        messages_body.translate({"messages": said(*texts("text", "Hi")), "max_tokens": 5} | fields)
    assert (refused.value.param, isinstance(refused.value, NotCarriedError)) == (param, valid)
