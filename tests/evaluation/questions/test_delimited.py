import csv
import io
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Question

ROWS = [
    ["question", "answer"],
    ["When did the wall fall, in Berlin?", "1989"],
    ["Namibia's code; two letters?", "NA"],
    ['"Bond" is which agent?', "007"],
    ["Capital of Colombia?\nOne word.", "Bogotá|Santa Fe"],
]
EXPECTED = [Question(question, tuple(answer.split("|"))) for question, answer in ROWS[1:]]


def table(rows=ROWS, separator=",", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, **options).writerows(rows)
    return out.getvalue()


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [[" QUESTION ", "Answers:"], *ROWS[1:]],
        [["Questions, answers; and more"], [], ["Exported", "today"], *ROWS],
        [*ROWS[:2], [], ["", " "], *ROWS[2:], []],
        [["", *row, ""] for row in ROWS],
        [[*reversed(row), "note"] for row in ROWS],
        [*ROWS[:3], ROWS[0], *ROWS[3:]],
    ],
    ids=["clean", "header-case", "title", "empty-rows", "empty-columns", "other-columns", "repeated-header"],
)
def test_a_table_reads_the_same_however_it_is_laid_out(load, rows, separator):
    assert load(table(rows, separator), "faq.txt") == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        "sep=;\n" + table(separator=";"),
        table(lineterminator="\r", quoting=csv.QUOTE_ALL),
        *(table().encode(e) for e in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(load, content):
    assert load(content) == EXPECTED


@pytest.mark.parametrize(
    ("question", "answer", "encoding"),
    [
        ("What’s 100 °C in São Paulo?", "£5", "cp1252"),
        ("中国最长的河流是什么？谁写了红楼梦？", "长江和曹雪芹", "gb18030"),
        ("프랑스의 수도는 어디입니까?", "파리", "cp949"),
        ("Какая столица Франции?", "Париж", "cp1251"),
    ],
)
def test_a_legacy_encoding_is_detected_and_reported(load, caplog, question, answer, encoding):
    assert load(f"question,answer\n{question},{answer}".encode(encoding)) == [Question(question, (answer,))]
    assert f"read as {encoding}" in caplog.text


def test_the_encoding_can_be_named(load):
    assert load(table().encode("mac_roman"), encoding="mac_roman") == EXPECTED
    content = "question,answer\nKto napisał książkę?,Łódź".encode("cp1250")
    with pytest.raises(DataError, match=r"faq.csv, line 2: the text is not valid utf-8.*--encoding"):
        load(content, encoding="utf-8")
    assert load(content, encoding="cp1250")[0].answers == ("Łódź",)
    with pytest.raises(DataError, match="'klingon' is not a text encoding"):
        load(content, encoding="klingon")


def test_damaged_utf8_is_not_read_in_silence(load, caplog):
    load("question,answer\né é?,A\n".encode() + b"Q?,\xff")
    assert "faq.csv is not UTF-8" in caplog.text


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "#¡REF!", "#NAME?", "######", "4.00638E+12", "4,1E+12"])
def test_a_gold_answer_that_a_spreadsheet_mangled_is_refused_unless_it_is_meant(load, cell):
    with pytest.raises(DataError, match=f"^faq.csv, line 3: 'answer' holds {re.escape(cell)}, a"):
        load(f"question;answer\nTag?;#1\nCode?;{cell}")
    assert load(f'question;answer\nCode?;["{cell}"]')[0].answers == (cell,)


def test_a_markdown_table(load):
    assert load("| Question | Answer |\n|---|:---:|\n| 2+2? | 4 |\n") == [Question("2+2?", ("4",), task="reasoning")]


def test_a_cell_may_be_longer_than_the_csv_modules_limit(load):
    assert len(load(f"question,answer,context\nQ?,A,{'x' * 200_000}")[0].context) == 200_000


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: there are no rows"),
        ("question,answer\n", "there are no questions"),
        (
            "Title\nprompt;gold\nQ?;A",
            "line 2: no 'question' column among 'prompt', 'gold'.*--question-column",
        ),
        ("question,gold\nQ?,A", "line 1: no 'answer' column.*--answer-column"),
        ("question,answer,answers\nQ?,A,B", "line 1: 'answer', 'answers' could each be.*--answer-column"),
        ("question,answer,answer\nQ?,A,B", "line 1: .*rename or remove one"),
        ('question,answer\n"Two\nlines?",A\nWhere, then?,B', "line 4: the row has more cells"),
        ('question,answer\n"Open?,A\nQ?,B\n', "line 2: the quotes don't pair up"),
        ('question\tanswer\n"Emma" is by?\tAusten\n', "line 2: the quotes don't pair up"),
        (b"\x1f\x8b\x08\x00\x00", "not a text file"),
    ],
)
def test_a_bad_table_is_refused_with_the_line_and_the_cause(load, content, message):
    with pytest.raises(DataError, match=f"^faq.csv.*{message}"):
        load(content)


QUICK = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
CELLS = st.text("ab07 ,;\t\n\"'é巴", min_size=1).map(str.strip).filter(bool)


@QUICK
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_whatever_the_csv_module_writes_reads_back(load, rows, separator):
    assert load(table([ROWS[0], *rows], separator)) == [Question(q, (a,)) for q, a in rows]


@QUICK
@given(st.sampled_from([b"", b"question,answer\n", b'{"question":', b"PAR1", b"PK\x03\x04"]), st.binary())
def test_any_bytes_give_questions_or_a_data_error(load, start, rest):
    try:
        assert load(start + rest)
    except DataError as error:
        assert str(error).startswith("faq.csv")
