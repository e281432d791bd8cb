"""The text of each token of a reply."""

from collections.abc import Callable, Sequence

_INCOMPLETE = "\N{REPLACEMENT CHARACTER}"
# So many tokens in a row that end inside a character are taken to be no valid text.
_MOST_PENDING = 8


class Speller:
    """A table of each token's text, so that a reply costs a lookup for each."""

    def __init__(self, vocabulary: Sequence[str], decode: Callable[[list[int]], str]) -> None:
        """`vocabulary` has each token's text with its leading space. `decode` gives that of several together."""
        self._vocabulary = dict(enumerate(vocabulary))
        self._decode = decode

    def texts(self, tokens: Sequence[int]) -> list[str]:
        """A model may have more tokens than its tokenizer, and those spell nothing."""
        texts = [self._vocabulary.get(token, "") for token in tokens]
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
