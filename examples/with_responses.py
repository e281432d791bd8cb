"""The verdict through the openai SDK's Responses API: plain, streamed and parsed."""

import os

from openai import OpenAI
from pydantic import BaseModel

client = OpenAI(
    base_url=os.getenv("KNOWSVC_URL", "http://127.0.0.1:8000") + "/v1", api_key=os.getenv("KNOWSVC_API_KEY", "none")
)
question = {
    "model": client.models.list().data[0].id,
    "input": "What is the capital of France?",
    "temperature": 0,
    "max_output_tokens": 60,
}

response = client.responses.create(**question, extra_body={"abstention": {"mode": "abstain"}})
print("plain:", response.output_text, response.knowledge["confidence"])

with client.responses.stream(**question) as stream:
    # The last event has the response even where that is cut off, and `get_final_response()` would raise.
    response = list(stream)[-1].response
print("streamed:", response.output_text, response.knowledge["confidence"])


class Answer(BaseModel):
    capital_is_paris: bool


# In mode `abstain`, a withheld answer comes as a `refusal` part, and `output_parsed` is None.
response = client.responses.parse(**question, text_format=Answer)
print("parsed:", response.output_parsed, response.knowledge["confidence"])
