"""A server with two applications and their reviewers. Each key's secret is its name."""

from tests.support.reviewing import ask

CONFIG = """
[profiles.support]
mode = "review"
min_confidence = 1
reuse = true

[profiles.sales]
task = "choice"

[keys]
helpdesk = {role = "app", secret_env = ["HELPDESK", "HELPDESK_OLD"], profiles = ["support"]}
portal = {role = "app", secret_env = "PORTAL", profiles = ["support", "sales"]}
shop = {role = "app", secret_env = "SHOP", profiles = ["sales"]}
day = {role = "reviewer", secret_env = "DAY", profiles = ["support"]}
night = {role = "reviewer", secret_env = "NIGHT"}
buyer = {role = "admin", secret_env = "BUYER", profiles = ["sales"]}
"""
SECRETS = {name.upper(): name for name in ("helpdesk", "helpdesk_old", "portal", "shop", "day", "night", "buyer")}


def configure(folder, monkeypatch, text=CONFIG):
    (folder / "knowsvc.toml").write_text(text)
    for name, value in (SECRETS | {"KNOWSVC_CONFIG": str(folder / "knowsvc.toml")}).items():
        monkeypatch.setenv(name, value)


def reply(server, question="Is there a fee?", key="helpdesk", abstention=None, **fields):
    """The first choice, with its completion's id."""
    body = ask(server, question, abstention, key, **fields).raise_for_status().json()
    return body["choices"][0] | {"id": body["id"]}


def item_for(server, *arguments, **fields):
    knowledge = reply(server, *arguments, **fields)["knowledge"]
    assert knowledge["action"] == "sent_to_review"
    return knowledge["review_id"]


def post(server, path, key="day", **body):
    return server.http("POST", f"/v1/{path}", key, json=body)


def decide(server, review_id, answer, action="resolve", key="day", **body):
    decided = post(server, f"reviews/{review_id}/{action}", key, **{"correct": False, "answer": answer} | body)
    return decided.raise_for_status().json()
