"""LiteLLM moves the verdict to `provider_specific_fields`. In a stream, look it up by the completion's id."""

import os

import httpx
import litellm

url, key = os.getenv("KNOWSVC_URL", "http://127.0.0.1:8000") + "/v1", os.getenv("KNOWSVC_API_KEY", "none")
knowsvc = httpx.Client(base_url=url, headers={"authorization": f"Bearer {key}"})
question = {
    "model": "openai/" + knowsvc.get("/models").json()["data"][0]["id"],
    "api_base": url,
    "api_key": key,
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "temperature": 0,
    "extra_body": {"abstention": {"mode": "abstain"}},
}

choice = litellm.completion(**question).choices[0]
print("plain:", choice.message.content, choice.provider_specific_fields["knowledge"]["confidence"])

chunks = list(litellm.completion(**question, stream=True))
text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
print("streamed:", text, knowsvc.get(f"/verdicts/{chunks[0].id}").json()["data"][0]["confidence"])
