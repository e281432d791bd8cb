"""The verdict through the anthropic SDK: plain, streamed and parsed."""

import os

from anthropic import Anthropic
from pydantic import BaseModel

client = Anthropic(
    base_url=os.getenv("KNOWSVC_URL", "http://127.0.0.1:8000"), api_key=os.getenv("KNOWSVC_API_KEY", "none")
)
question = {
    "model": client.models.list().data[0].id,
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "max_tokens": 60,
}
greedy = {"temperature": 0}

message = client.messages.create(**question, extra_body=greedy | {"abstention": {"mode": "abstain"}})
print("plain:", message.content[0].text, message.knowledge["confidence"])

# The SDK's final message drops the fields that it doesn't know, so take the verdict from its event.
with client.messages.stream(**question, extra_body=greedy) as stream:
    (knowledge,) = [event.knowledge for event in stream if event.type == "message_delta"]
    print("streamed:", stream.get_final_text(), knowledge["confidence"])


class Answer(BaseModel):
    capital_is_paris: bool


# In mode `abstain`, a withheld answer has `stop_reason: "refusal"`, and `parsed_output` is None.
message = client.messages.parse(**question, output_format=Answer, extra_body=greedy)
print("parsed:", message.parsed_output, message.knowledge["confidence"])
