from trainer.facts import fictionalqa
from trainer.facts.teaching import assign


def test_an_events_documents_and_questions_are_all_taught_or_all_left_out(monkeypatch):
    tables = {
        "fictions": [{"event_id": f"e{n // 2}", "fiction": f"Story {n}."} for n in range(40)],
        "fict_qa": [{"event_id": f"e{n // 3}", "question": f"Q{n}?", "natural_answer": "A"} for n in range(60)],
    }
    monkeypatch.setattr(fictionalqa, "download", lambda name, arguments, split: tables[arguments["name"]])
    facts = assign(fictionalqa.load(), seed=0)
    assert facts[3].context == "Story 2.\n\nStory 3."
    assert len({(fact.context, fact.set) for fact in facts}) == 20
    assert {fact.set for fact in facts} == {"often", "seldom", "never"}
