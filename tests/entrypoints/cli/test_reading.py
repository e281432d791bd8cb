from knowsvc.entrypoints.cli.reading import read_questions
from knowsvc.evaluation.questions.plan import Plan


def test_a_command_shows_how_it_read_the_file(jsonl, capsys):
    row = {"id": 1, "question": "Which [/b]\x1b[2J?", "subject": "maps", "choices": ["Ely", "Rye"], "answer": 1}
    assert len(read_questions(str(jsonl([row] * 3)), Plan(instruction="Be brief."), limit=2)) == 2
    shown = [" ".join(line.split()) for line in capsys.readouterr().err.splitlines()]
    assert shown[0].startswith("Read the first 2 of 3 rows")
    assert shown[0].endswith("as MMLU.")
    assert {"Not used id", "Answers each is a position counted from 0", "Tasks 2 choice"} <= set(shown)
    assert shown[-8:] == ["user Which [/b] [2J?", "", "A. Ely", "B. Rye", "", "Be brief.", "Gold Rye", ""]


def test_a_logged_reply_is_shown_beside_its_gold(jsonl, capsys):
    row = {"question": "Where?", "answer": "In Ely.", "contexts": ["Long.\n" * 5000], "ground_truth": "Rye"}
    read_questions(str(jsonl([row])), Plan())
    shown = " ".join(capsys.readouterr().err.split())
    assert "answer (logged reply), ground_truth (gold answer)" in shown
    assert shown.endswith("Where? Reply In Ely. Gold Rye")
    assert len(shown) < 1000
