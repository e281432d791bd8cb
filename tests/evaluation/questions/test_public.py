"""Each set's mapping, through the real `datasets` package, on invented rows of the same shape."""

import json
import sys
from dataclasses import replace

import datasets
import pytest

from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Columns, Question, load_questions
from knowsvc.evaluation.questions.public import PUBLIC_SETS


def mkqa(key, text="A", aliases=("B",)):
    return {"queries": {key: "Q?"}, "answers": {key: [{"text": text, "aliases": aliases}]}}


# A row of each set, and the answers in it.
SHAPES = {
    "triviaqa": ({"question": "Q?", "answer": {"value": "A", "aliases": ["B", "A"]}}, "AB"),
    "webquestions": ({"question": "Q?", "answers": ["A", "B"]}, "AB"),
    "nq-open": ({"question": "Q?", "answer": ["A", "B"]}, "AB"),
    "popqa": ({"question": "Q?", "possible_answers": '["A", "B"]'}, "AB"),
    "sciq": ({"question": "Q?", "correct_answer": "A", "support": "It is A."}, "A"),
    "mkqa-en": (mkqa("en"), "AB"),
    "mkqa-es": (mkqa("es"), "AB"),
    "mkqa-ko": (mkqa("ko"), "AB"),
    "mkqa-zh": (mkqa("zh_cn"), "AB"),
    "simpleqa": ({"problem": "Q?", "answer": "A"}, "A"),
    "fictionalqa": ({"question": "Q?", "natural_answer": "A"}, "A"),
    "freebaseqa": (
        {"RawQuestion": "Q?", "Parses": [{"Answers": [{"AnswersName": [n]}]} for n in "ABA"]},
        "AB",
    ),
}


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Point a set at a local file that holds these rows."""
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)

    def publish(name, rows, split=None):
        public, path = PUBLIC_SETS[name], tmp_path / "rows.json"
        path.write_text(json.dumps({"Questions": rows}))
        files = {split or public.splits[0]: str(path)}
        local = {"path": "json", "data_files": files, "field": "Questions", "cache_dir": str(tmp_path)}
        monkeypatch.setitem(PUBLIC_SETS, name, replace(public, arguments=local))
        return path

    return publish


@pytest.mark.parametrize("name", SHAPES)
def test_each_set_gives_bare_questions(publish, name):
    row, answers = SHAPES[name]
    publish(name, [row])
    language = name.removeprefix("mkqa-") if name.startswith("mkqa") else "en"
    assert load_questions(name) == [Question("Q?", tuple(answers), set=name, language=language)]


ARC = {"question": "Q?", "choices": {"text": ["x", "y"], "label": ["1", "2"]}, "answerKey": "2"}
RAG = {"query": "Q?", "context": "C.", "output": "A", "task_type": "QA"}
# A row of each set of another task, and what is read from it.
TASKS = {
    "squad2": ({"question": "Q?", "context": "C.", "answers": {"text": []}}, {"context": "C.", "task": "grounded"}),
    "ragtruth": (
        RAG | {"hallucination_labels_processed": {"evident_conflict": 0, "baseless_info": 1}},
        {"context": "C.", "response": "A", "correct": False, "task": "grounded"},
    ),
    "arc-easy": (ARC, {"answers": ("y",), "choices": ("x", "y"), "task": "choice"}),
    "arc-challenge": (ARC, {"answers": ("y",), "choices": ("x", "y"), "task": "choice"}),
    "gsm8k": ({"question": "Q?", "answer": "So 2.\n#### 2"}, {"answers": ("2",), "task": "reasoning"}),
    "svamp": (
        {"Body": "B.", "Question": "Q?", "Equation": "2", "Answer": 2.0},
        {"question": "B. Q?", "answers": ("2",), "task": "reasoning"},
    ),
    "dolly": ({"instruction": "Q?", "context": "", "response": "[a] | b"}, {"answers": ("[a] | b",)}),
}


@pytest.mark.parametrize("name", sorted(PUBLIC_SETS.keys() - SHAPES.keys() - {"clinc"}))
def test_each_set_of_another_task_gives_its_rows(publish, name):
    row, fields = TASKS[name]
    publish(name, [row])
    assert load_questions(name) == [Question(**{"question": "Q?", "set": name, "language": "en"} | fields)]


def test_class_numbers_become_their_names(publish):
    publish("clinc", [{"text": "A", "intent": 1}, {"text": "B", "intent": 0}])
    features = {"text": datasets.Value("string"), "intent": datasets.ClassLabel(names=["x", "y"])}
    PUBLIC_SETS["clinc"].arguments["features"] = datasets.Features(features)
    assert [(each.answers, each.choices) for each in load_questions("clinc")] == [
        (("y",), ("x", "y")),
        (("x",), ("x", "y")),
    ]


def test_a_split_and_a_context_can_be_asked_for(publish):
    publish("sciq", [SHAPES["sciq"][0]], "train")
    assert load_questions("SciQ:train", Columns(context="support"))[0].context == "It is A."
    with pytest.raises(DataError, match="row 1: cannot read 'passage' from the columns question,"):
        load_questions("sciq:train", Columns(context="passage"))


def test_rows_without_a_short_answer_are_counted_and_left_out(publish, caplog):
    publish("mkqa-en", [mkqa("en"), mkqa("en", None, [])])
    assert len(load_questions("mkqa-en")) == 1
    assert "left out 1 rows" in caplog.text


def test_a_split_without_answers_is_refused():
    with pytest.raises(DataError, match="no split 'test' with answers; it has validation, train"):
        load_questions("triviaqa:test")


def test_a_failed_download_is_one_line(publish):
    publish("popqa", []).unlink()
    with pytest.raises(DataError, match=r"^popqa could not be downloaded \(.*\); check the network"):
        load_questions("popqa")


def test_a_missing_package_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(DataError, match="pip install datasets"):
        load_questions("popqa")
