"""The numbers of a reply's tokens, where an engine hands them over in one piece instead of as logprob entries."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# The key of a choice's `TokenScores`, on its last piece. It never reaches a caller.
SCORES = "knowsvc_scores"


class TokenScores(NamedTuple):
    """A row for each generated token, an end token included. NaN stands for a number that was lost."""

    # A token that ends inside a character has no text, and the one that completes the character has all of it.
    texts: list[str]
    logprobs: NDArray[np.float32]
    # That of the likeliest token at each place.
    best_logprobs: NDArray[np.float32]
