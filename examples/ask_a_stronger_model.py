"""An application that asks a small model first, and a stronger one only where that does not know.

STRONGER_URL=http://127.0.0.1:8001 python examples/ask_a_stronger_model.py "Who designed the Vexmoor Lantern Bridge?"
"""

import os
import sys

from openai import OpenAI

url, key = os.getenv("KNOWSVC_URL", "http://127.0.0.1:8000"), os.getenv("KNOWSVC_API_KEY", "none")
first = OpenAI(base_url=f"{url}/v1", api_key=key)
# Any server with OpenAI's API will do.
stronger_url = os.getenv("STRONGER_URL") or sys.exit("Set STRONGER_URL to the stronger model's server")
stronger = OpenAI(base_url=f"{stronger_url}/v1", api_key=os.getenv("STRONGER_API_KEY", "none"))
first_model = first.models.list().data[0].id
stronger_model = os.getenv("STRONGER_MODEL") or stronger.models.list().data[0].id
abstention = {"mode": "abstain", "min_confidence": float(os.getenv("MIN_CONFIDENCE", "0.5"))}


def answer(question: str) -> str:
    request = {"messages": [{"role": "user", "content": question}], "temperature": 0, "max_tokens": 64}
    reply = first.chat.completions.create(model=first_model, **request, extra_body={"abstention": abstention})
    choice = reply.choices[0]
    # Small talk has `knows: null`, and is answered.
    if choice.knowledge["action"] != "abstained":
        return f"The first model: {choice.message.content}"
    choice = stronger.chat.completions.create(model=stronger_model, **request).choices[0]
    return f"The stronger model: {choice.message.content}"


if __name__ == "__main__":
    print(answer(" ".join(sys.argv[1:]) or input("Your question: ")))
