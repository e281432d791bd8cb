"""The text of each token of a reply."""

from collections.abc import Callable, Sequence

_INCOMPLETE = "\N{REPLACEMENT CHARACTER}"
# So many tokens in a row that end inside a character are taken to be no valid text.
_MOST_PENDING = 8


class Speller:
    """A memory of each token's text, so that a reply costs a lookup for each."""

    def __init__(self, spell: Callable[[int], str], decode: Callable[[list[int]], str]) -> None:
        """`spell` gives one token's text with its leading space, and `decode` that of several together."""
        self._spell = spell
        self._decode = decode
        self._known: dict[int, str] = {}

    def texts(self, tokens: Sequence[int]) -> list[str]:
        for token in set(tokens).difference(self._known):
            self._known[token] = self._spell(token)
        texts = [self._known[token] for token in tokens]
        if _INCOMPLETE in "".join(texts):
            self._join_characters(tokens, texts)
        return texts

    def _join_characters(self, tokens: Sequence[int], texts: list[str]) -> None:
        """Give a character whose bytes are in several tokens to the last of them."""
        pending: list[int] = []
        for position, token in enumerate(tokens):
            pending.append(token)
            text = self._decode(pending) if len(pending) > 1 else texts[position]
            if text.endswith(_INCOMPLETE) and len(pending) < _MOST_PENDING:
                texts[position] = ""
            else:
                texts[position], pending = text, []
