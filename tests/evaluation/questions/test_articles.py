import pytest

from knowsvc.errors import DataError
from knowsvc.evaluation.questions.articles import ArticleSentence, read_sentences, write_questions

FEE, DAYS = "A return label costs $4 in every shop.", "Refunds reach your card in 6 business days."


class Writer:
    def __init__(self, reply):
        self.reply = reply

    async def complete(self, request):
        return {"choices": [{"message": {"content": self.reply}}]}


def test_sentences_come_from_the_prose_of_articles_with_their_passage(tmp_path):
    (tmp_path / "help").mkdir()
    (tmp_path / "help" / "returns.md").write_text(
        f"# Returns\n\n**{FEE}** {DAYS}\n\n```\nnot a sentence of any kind at all\n```\n"
    )
    (tmp_path / "copy.TXT").write_bytes(FEE.encode("utf-16"))
    (tmp_path / "empty.md").touch()
    (tmp_path / "logo.png").write_bytes(b"\x89PNG")
    sentences = read_sentences(tmp_path)
    assert [each.text for each in sentences] == [FEE, DAYS]
    assert sentences[1].passage.startswith(f"Returns\n{FEE} {DAYS}")
    assert len(read_sentences(tmp_path, limit=1)) == 1


def test_a_folder_with_no_article_is_refused(tmp_path):
    for folder, cause in ((tmp_path, r"files that end in \.md"), (tmp_path / "none", "is not a folder")):
        with pytest.raises(DataError, match=cause):
            read_sentences(folder)


@pytest.mark.parametrize(
    "written", ["I cannot do that.", "Q: What is the fee?\nA: $9", "Q: Does it cost $4?\nA: $4", f"Q: What?\nA: {FEE}"]
)
async def test_a_question_that_the_sentence_does_not_bear_out_is_dropped(written):
    assert await write_questions(ArticleSentence(FEE, f"{FEE} {DAYS}"), Writer(written), {}) == []


@pytest.mark.parametrize(("rest", "contexts"), [(DAYS, {DAYS}), ("We take the $4 off your refund at once.", set())])
async def test_a_question_is_unanswerable_only_where_the_rest_lacks_its_answer(rest, contexts):
    sentence, writers = (
        ArticleSentence(FEE, f"{FEE} {rest}"),
        [Writer(f"Q: What is fee {n}x?\nA: $4.") for n in "abcdefgh"],
    )
    questions = [each for writer in writers for each in await write_questions(sentence, writer, {})]
    assert [each.answers for each in questions if each.context == sentence.passage] == [("$4",)] * len(writers)
    assert {each.context for each in questions if each.is_unanswerable} == contexts
