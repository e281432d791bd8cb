"""How often the task is named rightly, when the rows of question files are put into many layouts of a prompt.

    python -m benchmarks.task_detection TASK=FILE [TASK=FILE ...] [--unseen] [--rows N] [--misses N]

TASK is the task of every row in the JSONL file: recall, grounded, choice or reasoning. A row has `question` or `text`.
A grounded one has `context`, and a choice has `choices` or a `label`. A row with `messages` is read as it is.
Only the encoder runs. It remembers each text, as a server does, so a row's later layouts take less time than its first.
"""

import argparse
import json
import random
import time
from collections import Counter
from pathlib import Path

import numpy as np

from knowsvc.engines.encoder import SentenceEncoder
from knowsvc.settings import Settings
from knowsvc.tasks import Prompt
from knowsvc.tasks.reading import read_layout
from knowsvc.text.words import words

BRIEF = "You are a helpful assistant. Be brief."
PERSONA = (
    "You are Pip, the assistant of a homework site. Keep a friendly tone and never use slang.\n\n"
    "Rules:\n- Answer in at most 3 sentences.\n- If you are unsure, say so.\n- Do not discuss politics."
)
TALK = [("user", "Hi there! I have been revising all day and my head hurts."), ("assistant", "Hello! How can I help?")]
EARLIER = [("user", "Who painted the Night Watch?"), ("assistant", "Rembrandt painted it in 1642. It is in Amsterdam.")]


def user(text):
    return [("user", text)]


def system(text, question="{q}"):
    return [("system", text), ("user", question)]


ANY_QUESTION = {
    "bare": user("{q}"),
    "brief": system(BRIEF),
    "persona": system(PERSONA),
    "german persona": system("Du bist ein hilfreicher Assistent. Antworte kurz und immer freundlich."),
    "labelled": user("Question: {q}\nAnswer:"),
    "instruction after": user("{q}\n\nGive only the answer, with no explanation."),
    "instruction before": user("Answer the following question as well as you can.\n\n{q}"),
    "greeting": user("Hello! I was wondering about something.\n\n{q}\n\nThanks!"),
    "after small talk": [*TALK, *user("{q}")],
    "after a question": [*EARLIER, *user("{q}")],
    "examples": user("Q: What is the capital of Peru?\nA: Lima\n\nQ: Who wrote Emma?\nA: Jane Austen\n\nQ: {q}\nA:"),
    "quiz host": system("Act as a quiz host. Stay upbeat, and skip the preamble. One line is plenty."),
    "long persona": system(
        "# Identity\nYour name is Juno. You work for a public library.\n\n# Style\nShort words beat long ones. "
        "Emojis are not allowed. When in doubt, admit it."
    ),
    "tagged": user("<instructions>Keep it short.</instructions>\n<question>{q}</question>"),
    "for a friend": user("Quick one for my daughter's homework: {q}"),
    "step by step": user("{q} Think it through before you reply."),
}
WITH_PASSAGE = {
    "before": user("{c}\n\n{q}"),
    "after": user("{q}\n\n{c}"),
    "next line": user("{c}\n{q}"),
    "labelled": user("Context: {c}\n\nQuestion: {q}"),
    "labelled on one line": user("Context: {c} Question: {q}"),
    "question first": user("Question: {q}\n\nPassage:\n{c}\n\nAnswer:"),
    "headings": user("### Context\n{c}\n\n### Question\n{q}"),
    "tags": user('<documents>\n<document index="1">\n{c}\n</document>\n</documents>\n\n{q}'),
    "numbered": user("Answer from the sources, and cite them.\n\n[1] {c}\n[2] The office is shut on Sundays.\n\n{q}"),
    "quoted": user('Use the text in quotes to answer.\n\n"""{c}"""\n\n{q}'),
    "german": user("Kontext: {c}\n\nFrage: {q}"),
    "chinese": user("资料：{c}\n问题：{q}"),
    "unlisted language": user("Taustatieto: {c}\nKysymys: {q}"),
    "system": system("{c}"),
    "system with persona": system("You are a support assistant. Answer from this article.\n\n{c}"),
    "system with label": system(PERSONA + "\n\nContext:\n{c}\n\nIf the answer is not there, say that you don't know."),
    "earlier turn": [*user("Please read this:\n\n{c}"), ("assistant", "I have read it."), *user("{q}")],
    "tool": [*user("{q}"), ("assistant", ""), ("tool", "{c}")],
    "dashes": user(
        "Context information is below.\n---------------------\n{c}\n---------------------\n"
        "Given the context and no prior knowledge, answer the query.\nQuery: {q}\nAnswer: "
    ),
    "file": user("File: help/page-12.md\n```\n{c}\n```\n\n{q}"),
    "json": user('{{"retrieved": ["{c}"]}}\n\nThe customer wants to know: {q}'),
    "pasted": user("I found this online:\n{c}\nSo, {q}"),
    "french": system("Tu es un assistant. Voici ce que nous savons :\n{c}"),
    "developer": [("system", BRIEF), ("developer", "Search hit 1 (score 0.82)\n{c}"), *user("{q}")],
    "two turns": [*user("{c}"), *user("{q}")],
}
WITH_OPTIONS = {
    "letters": user("{q}\n\n{letters}"),
    "letters and instruction": user("{q}\n{letters}\n\nAnswer with the letter."),
    "labelled": user("Question: {q}\nOptions:\n{letters}\nAnswer:"),
    "brackets": user("{q} {brackets}"),
    "numbers": user("{q}\n\nChoose one:\n{numbers}"),
    "bullets": user("{q}\n\nWhich option is right?\n{bullets}"),
    "persona": system(PERSONA, "{q}\n\n{letters}"),
    "after small talk": [*TALK, *user("{q}\n{letters}")],
    "exam": user("The following is an exam question.\n\n{q}\n{letters}\nAnswer:"),
    "options first": user("Possible answers:\n{bullets}\n\n{q}"),
    "plain numbers": user("{q}\n{numbers}\nReply with the number."),
}
WITH_LABELS = {
    "one of": user("Classify the ticket as one of: {commas}.\n\nTicket: {q}\n\nReply with the category alone."),
    "bullets": user('Message: "{q}"\n\nWhich topic is this message about?\n{bullets}'),
    "or": user("Classify this as {either}: {q}"),
    "json list": user("Labels: {array}\nText: {q}\nLabel:"),
    "system": system("You route support tickets. Reply with one of these categories: {commas}."),
    "system with bullets": system("Classify the user's message.\n\nCategories:\n{bullets}\n\nOutput only the name."),
    "department": user("Which department should handle this? The departments are {commas}.\n\n{q}"),
    "intent": system("Decide the intent of each message. Valid intents: {array}"),
    "lettered": user('A customer wrote "{q}". Where does it belong?\n{letters}'),
}
# No mistake in these layouts was looked at while the networks' rows were written, so they show what carries over.
UNSEEN_QUESTION = {
    "clock": system("Server time: 2026-02-11 18:03:27. Visitor's country: Chile. Help with whatever comes up."),
    "polish persona": system("Nazywasz się Bolek i pracujesz w szkolnej świetlicy. Mów prosto i z humorem."),
    "agent": system(
        "You operate a terminal for the user.\n\n## Machine\n- Fedora 41, 16 cores\n- Checkout: /var/src/kiln\n\n"
        "## Habits\nSmall diffs are easier to review. Logs go to /tmp. Say what you changed when you finish."
    ),
    "sample reply": system('One line per reply, in the manner of this sample: "Quito, at 2,850 metres."'),
    "forwarded": user("A colleague sent me this one, see below.\n\n> {q}"),
}
UNSEEN_PASSAGE = {
    "banners": user("##### SNIPPET #####\n{c}\n##### END #####\nGoing by that, {q}"),
    "yaml": system("lookup:\n  origin: intranet\n  body: {c}"),
    "odd tag": user("<clipping>{c}</clipping> {q}"),
    "run on": system("You're Odile from reception, and you keep things short. {c} Be nice."),
    "hungarian": user("Olvasd el a szöveget, és válaszolj.\nSzöveg: {c}\nKérdés: {q}"),
    "two turns ago": [*user("Keep this in mind. {c}"), ("assistant", "Noted."), *TALK, *user("{q}")],
    "quotation": user("{q}\n\nI only have this to go on:\n> {c}"),
}
UNSEEN_OPTIONS = {
    "round": user("Round 2, for ten points!\n{q}\n{letters}"),
    "tags": user("<question>{q}</question>\n<choices>\n{numbers}\n</choices>"),
    "shortlist": user("{q}\nI have narrowed it down to these:\n{bullets}"),
}
UNSEEN_LABELS = {
    "folders": system("File every note in a folder. The folders:\n{bullets}\nName the folder and stop."),
    "buckets": user("{q}\n---\nBucket for the line above ({commas})?"),
    "dutch": user("Bij welk onderwerp hoort dit bericht? Kies uit: {commas}\n\n{q}"),
}


def fillings(row, labels, rng):
    """What a layout can name: the question `q`, the passage `c`, and the options in several forms."""
    options = row.get("choices") or rng.sample(labels, min(len(labels), rng.randint(3, 8)))
    lettered = list(zip("ABCDEFGH", options, strict=False))
    return {
        "options": options,
        "q": row.get("question") or row["text"],
        "c": row.get("context"),
        "letters": "\n".join(f"{letter}. {option}" for letter, option in lettered),
        "brackets": " ".join(f"({letter.lower()}) {option}" for letter, option in lettered),
        "numbers": "\n".join(f"{at}) {option}" for at, option in enumerate(options, 1)),
        "bullets": "\n".join(f"- {option}" for option in options),
        "commas": ", ".join(options),
        "either": " or ".join([", ".join(options[:-1]), *options[-1:]]),
        "array": json.dumps(options),
    }


def layouts(task, row):
    """The layouts whose mistakes were looked at, and the unseen ones."""
    if task == "choice":
        return (WITH_OPTIONS, UNSEEN_OPTIONS) if "choices" in row else (WITH_LABELS, UNSEEN_LABELS)
    has_passage = task == "grounded" and "context" in row
    return (WITH_PASSAGE, UNSEEN_PASSAGE) if has_passage else (ANY_QUESTION, UNSEEN_QUESTION)


def prompts_of(task, row, labels, rng, unseen):
    """Each layout's name, its messages, and what was put into them."""
    if "messages" in row:
        yield "its own", row["messages"], {}
        return
    values = fillings(row, labels, rng)
    for name, layout in layouts(task, row)[unseen].items():
        yield name, [{"role": role, "content": text.format(**values)} for role, text in layout], values


def is_whole(layout, values):
    """Whether the options are the listed ones, or the passages hold the context and the question was found."""
    if not values:
        return True
    if layout.task == "choice":
        return layout.options == tuple(values["options"])
    if layout.task == "grounded" and values["c"]:
        found = {word for passage in layout.passages for word in words(passage.text)}
        if not found.issuperset(words(values["c"])):
            return False
    return values["q"].strip()[-15:] in layout.question


def remembering(encode):
    vectors = {}

    def remembered(texts):
        new = sorted(set(texts) - vectors.keys())
        if new:
            vectors.update(zip(new, encode(new), strict=True))
        return np.array([vectors[text] for text in texts])

    return remembered


def measure(task, path, encode, args):
    rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    labels, rng = sorted({row["label"] for row in rows if "label" in row}), random.Random(0)
    drawn = rng.sample(rows, min(args.rows, len(rows)))
    wrong, misses, total, whole = Counter(), [], 0, 0
    start = time.process_time()
    for row in drawn:
        for name, messages, values in prompts_of(task, row, labels, rng, args.unseen):
            layout = read_layout(Prompt(messages), encode)
            total += 1
            if layout.task == task:
                whole += is_whole(layout, values)
            else:
                wrong[name] += 1
                misses.append(f"  {layout.task}, {name}: {[each['content'][:400] for each in messages]}")
    milliseconds = 1000 * (time.process_time() - start) / len(drawn)
    worst = ", ".join(f"{name} {count}" for name, count in wrong.most_common(4)) or "none"
    print(
        f"{path.stem}: {1 - len(misses) / total:.1%} of {total} named rightly, and {whole / total:.1%} read whole. "
        f"{milliseconds:.0f} ms for a row in all its layouts. Misses: {worst}"
    )
    for miss in rng.sample(misses, min(args.misses, len(misses))):
        print(miss)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", metavar="TASK=FILE")
    parser.add_argument("--unseen", action="store_true", help="use the layouts whose mistakes were never looked at")
    parser.add_argument("--rows", type=int, default=300, help="how many rows of each file are drawn")
    parser.add_argument("--misses", type=int, default=0, help="how many wrongly named prompts of each file are shown")
    args = parser.parse_args()
    encode = remembering(SentenceEncoder(Settings().encoder).encode)
    for each in args.files:
        task, _, path = each.partition("=")
        measure(task, Path(path), encode, args)


if __name__ == "__main__":
    main()
