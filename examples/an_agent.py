"""A LangChain agent whose tool calls are judged. A call with a guessed order number is held, and its tool never runs.

    python examples/an_agent.py "Please cancel order 48213."
    python examples/an_agent.py "Please cancel my order."

The local engine, and a model too small to choose a tool by itself, need --must-call.
"""

import os
import sys

import httpx
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_openai import ChatOpenAI

url, key = os.getenv("KNOWSVC_URL", "http://127.0.0.1:8000") + "/v1", os.getenv("KNOWSVC_API_KEY", "none")
abstention = {"mode": "abstain", "calls": "judge", "message": "I don't want to guess. Could you give me the details?"}
model = ChatOpenAI(
    model=httpx.get(f"{url}/models", headers={"authorization": f"Bearer {key}"}).json()["data"][0]["id"],
    base_url=url,
    api_key=key,
    temperature=0,
    max_tokens=60,
    reasoning_effort="none",
    use_responses_api=False,
    extra_body={"abstention": abstention},
)


def cancel_order(order_id: str) -> str:
    """Cancel one of the customer's orders."""
    print("cancelled:", order_id)
    return f"Order {order_id} is cancelled."


@wrap_model_call
def call_once(request, handler):
    """A small model would call the tool again and again, so after the result it is shown none."""
    if request.messages[-1].type == "tool":
        return handler(request.override(tools=[]))
    forced = {"tool_choice": "cancel_order", "model_settings": {"strict": True}}
    return handler(request.override(**forced) if "--must-call" in sys.argv else request)


agent = create_agent(model, [cancel_order], middleware=[call_once])
for question in (argument for argument in sys.argv[1:] if argument != "--must-call"):
    print("agent:", agent.invoke({"messages": [("user", question)]})["messages"][-1].text.strip())
