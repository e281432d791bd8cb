import pytest

from knowsvc.evaluation.grading import grade
from knowsvc.evaluation.questions import Question


@pytest.mark.parametrize(
    ("question", "gold", "reply"),
    [
        ("What is the capital?", "Bogotá", "It is BOGOTA, not Cali."),
        ("What do bees gather?", "pollen grains", "A pollen grain."),
        ("Who wrote it?", "Mary Shelley", "It was written by Shelley."),
        ("Who wrote it?", "Mary Shelley", "Mary Wollstonecraft Shelley"),
        ("Who wrote it?", "Shelley, Mary", "Mary Shelley"),
        ("Who wrote it?", "Mary Shelley (novelist)", "Mary Shelley"),
        ("Where is it?", "Porto, Portugal", "In Porto."),
        ("What is the money of Nepal?", "Nepalese rupee", "The rupee."),
        ("What share?", "two to five percent", "About 2–5%."),
        ("What is his faith?", "Calvinism", "He is a Calvinist."),
        ("Where is she from?", "Austria", "She is Austrian."),
        ("Where does it play?", "Northern Pacific Junior Hockey League", "In the Junior Hockey League."),
        ("Which river is it?", "the Danube River", "The Danube."),
        ("Which gland makes it?", "the thyroid gland", "The thyroid."),
        ("What did the flood ruin?", "the mill's wooden wheel", "It ruined the wooden wheel of the mill."),
        ("Why did they leave?", "a severe summer drought", "They left after the summer drought."),
        ("When was it built?", "the nineteenth century", "In the 19th century."),
        ("What lives there?", "starfish", "Star fish."),
        ("Which is longer, the Nile or the Rhine?", "Nile", "The Nile is longer than the Rhine."),
        ("What is the capital of Djibouti?", "Djibouti", "The capital of Djibouti is Djibouti."),
        ("What is it smaller than?", "Wales", "It is smaller than Wales."),
        ("Which is not a metal?", "neon", "Neon is not one."),
        ("Where is the opera Tosca set?", "Rome", "Tosca is an opera by Puccini. It is set in Rome."),
        ("Which vitamin?", "A", "It is vitamin A."),
        ("Which language?", "C++", "It is in C++."),
        ("수도는?", "서울", "서울입니다."),
        ("首都是哪里？", "巴黎", "首都是巴黎。"),
    ],
)
def test_the_answer_counts_in_other_words_or_in_part(question, gold, reply):
    assert grade(Question(question, (gold,)), reply) is True


@pytest.mark.parametrize(
    ("question", "gold", "reply"),
    [
        ("What is the capital?", "Bern", "Not Bern, but Zurich."),
        ("What is the capital of Djibouti?", "Djibouti", "The capital of Djibouti is Obock."),
        ("Which is longer, the Nile or the Rhine?", "Nile", "The Rhine is longer than the Nile."),
        ("Who wrote it?", "Mary Shelley", "Percy Shelley"),
        ("Who wrote it?", "Mary Shelley", "Mary Renault"),
        ("Where is it?", "Guinea", "In New Guinea."),
        ("Where is it?", "University of North Dakota", "The University of South Dakota."),
        ("Who wrote it?", "Mary Shelley", "Shelley Winters"),
        ("Why did they leave?", "a severe summer drought", "They left after a severe summer."),
        ("What is the ship in Solaris?", "Solaris (novel)", "The ship in Solaris is called the Solaris One."),
        ("Which war?", "World War II", "World War I"),
        ("Which gas?", "carbon dioxide", "Carbon monoxide."),
        ("Which gas?", "carbon dioxide", "Carbon."),
        ("What do they trade?", "salt, wool and tin", "Salt and wool."),
        ("Which language?", "C++", "It is in C."),
        ("首都是哪里？", "巴黎", "巴西和黎巴嫩"),
        ("어느 나라?", "인도", "인도네시아"),
    ],
)
def test_a_mention_an_echo_a_denial_or_a_lookalike_does_not(question, gold, reply):
    assert grade(Question(question, (gold,)), reply) is False


def test_a_long_answer_that_shares_only_some_words_is_undecided():
    question = Question("How do I get a refund?", ("Send the receipt and the unopened parcel to our depot by post.",))
    assert grade(question, "Post the unopened parcel and its receipt to the depot.") is True
    assert grade(question, "Mail us the parcel with its receipt.") is None
    assert grade(question, "We give none.") is False
