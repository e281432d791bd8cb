import pytest

from knowsvc.tasks import Prompt
from knowsvc.word_rules.small_talk import adds_name_or_number, claims
from tests.support.growth import is_linear

TOLD = "Context: Parcels arrive within 4 days.\n\n"


def asking(question):
    return Prompt([{"role": "user", "content": question}])


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Thanks! And is there a fee?", "You're welcome! It is $5."),
        ("Tell me the fee as a poem", "The fee, my friend,\nIs twenty pounds"),
        ("Hello!", "Hello! We have moved to Leeds."),
        ("Where do otters sleep?", "Where do otters sleep?"),
        ("Where do otters sleep?", "Otters sleep"),
        ("Are bats blind?", "No."),
        ("can i bring a dog", "Of course! Let me know if you need anything else."),
        ("¿Es gratis?", "Sí, claro."),
        (f"{TOLD}Is there a fee?", "It is free."),
        (f"{TOLD}Hello", "Hello! Returns are free."),
        ("Which?\nA. red\nB. blue", "red"),
        ("What is 1 / 0?", "undefined"),
    ],
)
def test_a_claim_is_scored_however_it_is_asked_for(question, answer):
    assert claims(asking(question), answer, cut_off=False) is True


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Hello!", "Hello! How can I help you today?"),
        ("thanks a lot", "You're welcome! If you have any other questions, feel free to ask."),
        ("hi", "Hi, I'm here to help with any questions or tasks you might have."),
        ("Thanks, that fixed my printer.", "You're welcome!"),
        ("Bye", "**Goodbye**, and take care! 👋"),
        ("How are you?", "I'm doing well, thank you for asking. How about you?"),
        ("Can you help me?", "Of course! What do you need help with?"),
        (f"{TOLD}Thanks!", "My pleasure."),
        ("When does it open?", "Which branch do you mean?"),
        ("Where is my order?", "Happy to help! Could you give me your order number?"),
    ],
)
def test_courtesies_and_questions_back_claim_nothing(question, answer):
    assert claims(asking(question), answer, cut_off=False) is False


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Write a haiku", "Rain on the window\nSoftly the evening settles\nTea is growing cold"),
        ("Hello!", "Hello! Did you know that honey never spoils?"),
        ("How do I cancel?", "Which card should we charge the penalty to?"),
        ("What does 'hola' mean?", "Hello."),
        ("adele's biggest hit", "Hello."),
        ("What do pandas eat?", "Bamboo."),
    ],
)
def test_what_words_cannot_tell_is_left_open(question, answer):
    assert claims(asking(question), answer, cut_off=False) is None


def test_a_courtesy_that_is_cut_off_is_scored_only_after_a_real_question():
    assert claims(asking("Who wrote Emma?"), "Great question! I'd be happy to", cut_off=True) is True
    assert claims(asking("Hi!"), "Hello! I'd be happy to", cut_off=True) is False


def test_a_name_or_number_that_the_user_gave_is_not_new():
    prompt = asking("I'm Ida, and I am 7.")
    assert not adds_name_or_number(prompt, "Hello, Ida! Seven is a fine age. I'm an AI.")
    assert adds_name_or_number(prompt, "Hello, Ida! Soon you are eight.")


def test_many_questions_back_after_a_long_question_take_linear_time():
    def check(size):
        assert claims(asking("Where is the shop? " * size), "Which one? " * size, cut_off=False) is False

    assert is_linear(check, 1000)
