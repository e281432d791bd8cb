"""The hidden states that an engine reads out beside a reply."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# The key of a choice's states, on its last piece. It never reaches a caller.
STATES = "knowsvc_states"
# The key of an async function, on a streamed choice's first piece. Until the last piece has come, it gives what that
# would hold under `STATES` and `SCORES` if the choice ended now. It never reaches a caller.
SO_FAR = "knowsvc_so_far"
States = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Readout:
    """What an engine makes of the hidden states at each position. Keep one for long: engines cache it by identity.

    With weights, an engine gives `[position, column]`: the sum over their depths of `state @ weights[depth]`.
    Without, it gives the states themselves, as `[position, depth, width]` over the model's `state_depths`.
    """

    # By depth, each as `[width, column]`.
    weights: Mapping[int, States] | None = None


RAW = Readout()
