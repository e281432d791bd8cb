"""Keep users' text from becoming markup that the model or its tokenizer would obey."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection

from knowsvc.protocol import Json

_ZERO_WIDTH_SPACE = "\u200b"


class Escaper:
    """Puts a zero-width space inside each special token's text, so that no tokenizer reads it as that token."""

    def __init__(self, special_tokens: Collection[str]) -> None:
        rests = defaultdict[str, list[str]](list)
        for token in special_tokens:
            if len(token) > 1:
                rests[re.escape(token[0])].append(re.escape(token[1:]))
        # Each alternative starts with a plain character, so the search skips all others without trying a token.
        pattern = "|".join(f"{first}(?={'|'.join(own)})" for first, own in rests.items())
        self._first_character = re.compile(pattern or r"\A(?!)")

    def text(self, text: str) -> str:
        return self._first_character.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)

    def offsets_in(self, text: str) -> Callable[[int], int]:
        """A function from an offset in the escaped text to the same place in `text` itself."""
        added = [match.end() + count for count, match in enumerate(self._first_character.finditer(text))]
        return lambda offset: offset - bisect_left(added, offset)

    def request(self, request: Json) -> Json:
        return request | {
            name: self._within(request[name]) for name in ("messages", "tools", "documents") if name in request
        }

    def _within(self, value: object) -> object:
        if isinstance(value, dict):
            return {name: self._within(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._within(item) for item in value]
        return self.text(value) if isinstance(value, str) else value
