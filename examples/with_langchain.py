"""LangChain drops the fields that it doesn't know. It keeps the headers and the id, and either leads to the verdict."""

import os

import httpx
from langchain_openai import ChatOpenAI

url, key = os.getenv("KNOWSVC_URL", "http://127.0.0.1:8000") + "/v1", os.getenv("KNOWSVC_API_KEY", "none")
knowsvc = httpx.Client(base_url=url, headers={"authorization": f"Bearer {key}"})
model = ChatOpenAI(
    model=knowsvc.get("/models").json()["data"][0]["id"],
    base_url=url,
    api_key=key,
    temperature=0,
    include_response_headers=True,
    extra_body={"abstention": {"mode": "abstain"}},
)

reply = model.invoke("What is the capital of France?")
print("from the headers:", reply.content, reply.response_metadata["headers"]["x-knowsvc-confidence"])

knowledge = knowsvc.get(f"/verdicts/{reply.response_metadata['id']}").json()["data"][0]
print("by its id:", reply.content, knowledge["confidence"])
