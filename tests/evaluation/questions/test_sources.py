import pytest

from knowsvc.errors import DataError
from knowsvc.evaluation.grading import matches_alias
from knowsvc.evaluation.questions import Question, load_questions
from knowsvc.text.words import normalise


def test_the_starter_set_mixes_facts_with_things_that_do_not_exist():
    questions = load_questions("starter")
    assert len({normalise(q.question) for q in questions}) == len(questions) == 415
    assert Question("What is the capital of France?", ("Paris",), set="capitals") in questions
    assert sum(not q.answers for q in questions) == 115
    assert {q.set for q in questions if q.answers} == {q.set for q in questions if not q.answers}


def test_no_starter_question_gives_its_answer_away():
    assert [q for q in load_questions("starter") if matches_alias(q.question, q.answers)] == []


def test_an_unknown_source_lists_the_known_names():
    with pytest.raises(DataError, match="trivia: no such file, and not one of starter, triviaqa, "):
        load_questions("trivia")


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(DataError, match="Is a directory"):
        load_questions(str(tmp_path))
