"""A helpdesk: it passes unsure answers to a person, hears of their decisions, and escalates what a customer doubts.

export HELPDESK_KEY=... REVIEWER_KEY=... KNOWSVC_WEBHOOK_SECRET=...
KNOWSVC_CONFIG=examples/helpdesk.toml KNOWSVC_WEBHOOK_EVENTS=review.amended knowsvc serve &
python examples/helpdesk.py

Type a question, or "wrong" to doubt the last answer. Decide at /review, with REVIEWER_KEY, and then ask again.
"""

import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
from standardwebhooks import Webhook

url, key = os.getenv("KNOWSVC_URL", "http://127.0.0.1:8000"), os.environ["HELPDESK_KEY"]
knowsvc = httpx.Client(base_url=f"{url}/v1", headers={"authorization": f"Bearer {key}"}, timeout=300)
secret = os.environ["KNOWSVC_WEBHOOK_SECRET"]
signer = Webhook(secret if secret.startswith("whsec_") else secret.encode())


class Decisions(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        event = signer.verify(self.rfile.read(int(self.headers["content-length"])), dict(self.headers))
        item = event["data"]
        if item["status"] == "resolved":
            how = "corrects their answer" if event["type"] == "review.amended" else "answers"
            print(f"Ticket {item['metadata']['ticket']}: {item['reviewer']} {how}: {item['answer']}", flush=True)
        self.send_response_only(204)
        self.end_headers()


def serve_customer(customer: str) -> None:
    last = None
    for ticket, line in enumerate(map(str.strip, sys.stdin), 1):
        # `user` keeps one customer's answers from another, and `metadata` comes back with each decision.
        about = {"user": customer, "metadata": {"ticket": str(ticket)}}
        if line == "wrong" and last:
            knowsvc.post("/reviews", json=last | about).raise_for_status()
            print(f"Ticket {ticket}: escalated", flush=True)
        elif line:
            request = {"messages": [{"role": "user", "content": line}], "max_tokens": 64, "temperature": 0}
            reply = knowsvc.post("/chat/completions", json=request | about).raise_for_status().json()
            text, knowledge = reply["choices"][0]["message"]["content"], reply["choices"][0]["knowledge"]
            last = {"messages": request["messages"], "draft": text, "completion_id": reply["id"]}
            print(f"Ticket {ticket}: {knowledge['action']}: {text}", flush=True)


if __name__ == "__main__":
    webhooks = HTTPServer(("127.0.0.1", int(os.getenv("HELPDESK_PORT", "9000"))), Decisions)
    threading.Thread(target=webhooks.serve_forever, daemon=True).start()
    serve_customer("customer-1")
