import io
from datetime import date

import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from knowsvc.errors import DataError
from knowsvc.evaluation.questions import Question


def workbook(number_format="General", **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        sheet["B2"].number_format = number_format
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def one_answer(value, number_format):
    return workbook(number_format, Quiz=[["question", "answer"], ["Q?", value]])


def parquet_file(rows):
    out = io.BytesIO()
    parquet.write_table(pyarrow.Table.from_pylist(rows), out)
    return out.getvalue()


def test_a_workbook_with_a_cover_a_title_and_gaps(load):
    rows = [["Quiz"], [], [None, "Question", "Answer", "Added"], [], [None, "Code?", "NA", date(2024, 1, 2)]]
    assert load(workbook(Cover=[["Read me"]], Quiz=rows), "faq.xlsx") == [Question("Code?", ("NA",))]


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (1989.0, "General", "1989"),
        (0.1 + 0.2, "General", "0.3"),
        (7, "000", "007"),
        (3.1, "0.00", "3.10"),
        (0.125, "0.0%", "12.5%"),
        (23.7881, '"$"#,##0.00', "$23.79"),
        (-1234567.5, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"_);_(@_)', "-$1,234,568"),
        (1249.5, "#,##0.00\\ [$€-407]", "1,249.50 €"),
        (250 / 3, "#,##0.00", "83.33"),
        (21341234, "00000\\-0000", "02134-1234"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (2.5, '0.## "kg"', "2.5 kg"),
        (0.5, ".00", ".50"),
        (0, "#,###", "0"),
        (2500000, '0.0,," million"', "2.5 million"),
        (4006381333931, "0.00E+00", "4006381333931"),
        (date(1969, 7, 20), "yyyy-mm-dd", "1969-07-20"),
    ],
)
def test_a_cell_reads_as_it_is_shown(load, value, number_format, shown):
    assert load(one_answer(value, number_format), "faq.xlsx")[0].answers == (shown,)


@pytest.mark.parametrize(
    ("value", "number_format", "cause"),
    [
        (date(2024, 1, 2), "d-mmm", "stored as a date"),
        ("#REF!", "General", "#REF!"),
        (5551234, "[<=9999999]###-####;(###) ###-####", "format with conditions"),
    ],
)
def test_a_cell_that_the_spreadsheet_mangled_is_refused(load, value, number_format, cause):
    with pytest.raises(DataError, match=f"^faq.xlsx, sheet 'Quiz', row 2: 'answer' .*{cause}"):
        load(one_answer(value, number_format), "faq.xlsx")


def test_one_of_several_sheets_must_be_chosen(load):
    content = workbook(Old=[["question", "answer"], ["Q?", "A"]], New=[["question", "answer"], ["Q?", "B"]])
    assert load(content, sheet="new") == [Question("Q?", ("B",))]
    with pytest.raises(DataError, match="'Old', 'New' hold questions; give --sheet"):
        load(content)
    with pytest.raises(DataError, match="--sheet 'Next' is not among"):
        load(content, sheet="Next")


def test_parquet_lists_and_numbers(load):
    rows = [{"question": "Q?", "answers": [1989.0, 3.5]}, {}, {"question": "R?", "answers": []}]
    assert load(parquet_file(rows)) == [Question("Q?", ("1989", "3.5")), Question("R?", ())]


def test_parquet_messages_lose_the_keys_that_it_added(load):
    chat = ({"role": "system", "content": "Hi", "name": "ops"}, {"role": "user", "content": "Q?"})
    rows = [{"messages": list(chat), "response": "A", "correct": False}]
    assert load(parquet_file(rows)) == [Question("Q?", messages=chat, response="A", correct=False)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (parquet_file([{"question": "Q?", "answer": float("nan")}]), "row 1: the answer is blank"),
        (b"PAR1 cut short", "not a readable Parquet file"),
        (b"PK\x03\x04 cut short", "not a readable xlsx workbook"),
        (b"\xd0\xcf\x11\xe0", "save it as plain xlsx or CSV"),
    ],
    ids=["blank", "parquet", "xlsx", "xls"],
)
def test_a_bad_file_is_refused(load, content, message):
    with pytest.raises(DataError, match=message):
        load(content)
