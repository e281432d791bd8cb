"""An application that answers where the model knows, and otherwise waits for a person.

python examples/ask_a_person.py "Who designed the Vexmoor Lantern Bridge?"
"""

import os
import sys
import uuid

import httpx

url, key = os.getenv("KNOWSVC_URL", "http://127.0.0.1:8000"), os.getenv("KNOWSVC_API_KEY", "none")
knowsvc = httpx.Client(base_url=f"{url}/v1", headers={"authorization": f"Bearer {key}"}, timeout=300)


def answer(question: str) -> str:
    request = {
        "messages": [{"role": "user", "content": question}],
        "temperature": 0,
        "max_tokens": 64,
        "abstention": {"mode": "review"},
    }
    # If you retry this request, send the same key again, and it is queued once.
    reply = knowsvc.post("/chat/completions", json=request, headers={"idempotency-key": str(uuid.uuid4())})
    choice = reply.raise_for_status().json()["choices"][0]
    if not (review_id := choice["knowledge"]["review_id"]):
        return f"The model: {choice['message']['content']}"

    print(f"The model is unsure. Waiting for a person at {url}/review", flush=True)
    while True:
        review = knowsvc.get(f"/reviews/{review_id}", params={"wait": 30}).raise_for_status().json()
        if review["status"] == "resolved":
            return f"A person: {review['answer'] or 'I could not answer that either.'}"


if __name__ == "__main__":
    print(answer(" ".join(sys.argv[1:]) or input("Your question: ")))
