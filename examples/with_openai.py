"""The verdict through the openai SDK: plain, streamed and parsed."""

import os

from openai import OpenAI
from pydantic import BaseModel

client = OpenAI(
    base_url=os.getenv("KNOWSVC_URL", "http://127.0.0.1:8000") + "/v1", api_key=os.getenv("KNOWSVC_API_KEY", "none")
)
question = {
    "model": client.models.list().data[0].id,
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "temperature": 0,
    "max_tokens": 60,
}

choice = client.chat.completions.create(**question, extra_body={"abstention": {"mode": "abstain"}}).choices[0]
print("plain:", choice.message.content, choice.knowledge["confidence"])

with client.chat.completions.stream(**question) as stream:
    message = stream.get_final_completion().choices[0].message
print("streamed:", message.content, message.knowledge["confidence"])


class Answer(BaseModel):
    capital_is_paris: bool


# In mode `abstain`, a withheld answer comes as `refusal`, with nothing parsed.
choice = client.chat.completions.parse(**question, response_format=Answer).choices[0]
print("parsed:", choice.message.parsed or choice.message.refusal, choice.knowledge["confidence"])
