"""Take the stated confidences out of what an RLMF release writes. That markup never reaches a caller, in any mode."""

from collections import defaultdict

from knowsvc.chat.draft import MARKS, is_cut_off, message_field, token_text
from knowsvc.protocol import Json
from knowsvc.text.marks import MarkFilter


class Unmarker:
    """A filter for one reply's chunks. Each choice ends with its marks, under `MARKS`, for the verdict to read."""

    def __init__(self) -> None:
        self._choices: dict[int, _Choice] = defaultdict(_Choice)

    def __call__(self, chunk: Json) -> Json:
        return chunk | {"choices": [self._choices[choice["index"]](choice) for choice in chunk["choices"]]}


class _Choice:
    """The filter for one choice. Its logprobs spell the marks too, and so do its token ids."""

    def __init__(self) -> None:
        self._content, self._tokens = MarkFilter(), MarkFilter()
        self._others: dict[object, MarkFilter] = defaultdict(MarkFilter)
        self._entries: list[Json] = []

    def __call__(self, choice: Json) -> Json:
        part, finish = message_field(choice), choice.get("finish_reason")
        ending = {"last": finish is not None, "cut_off": is_cut_off(choice)}
        said = dict(choice.get(part) or {})
        for name in ("content", "reasoning", "reasoning_content"):
            marks = self._content if name == "content" else self._others[name]
            if (text := "".join(marks.feed([said.get(name) or ""], **ending))) or said.get(name):
                said[name] = text
        for number, call in enumerate(said.get("tool_calls") or ()):
            # Arguments are JSON, which ends in a brace: nothing of them is still held when the choice ends.
            if (function := call.get("function") or {}).get("arguments"):
                marks = self._others[call.get("index", number)]
                function["arguments"] = "".join(marks.feed([function["arguments"]], **ending))

        entries = (choice.get("logprobs") or {}).get("content") or []
        self._entries += entries
        texts = self._tokens.feed([token_text(entry) for entry in entries], **ending)
        kept = [
            entry if text == token_text(entry) else entry | {"token": text, "bytes": list(text.encode())}
            for entry, text in zip(self._entries, texts, strict=False)
            if text or not token_text(entry)
        ]
        del self._entries[: len(texts)]
        choice = {name: value for name, value in choice.items() if name != "token_ids"} | {part: said}
        if choice.get("logprobs") or kept:
            choice["logprobs"] = {"content": kept}
        return choice | {MARKS: self._content.marks} if finish else choice
