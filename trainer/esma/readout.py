"""The coordinates that a meta adapter evolves in.

Noise on the raw input weights would go mostly to a few huge activations. So each coordinate here is a principal
component of the standardised inputs. They are not whitened, so the weak ones, which would overfit, move least.
"""

import torch

_COMPONENTS = 256
# The spread of the log-odds when every component's coordinate is about 1.
_REACH = 3
_RIDGE = 0.1


def readout_basis(inputs: torch.Tensor, untrained: torch.Tensor) -> torch.Tensor:
    """Rows to multiply an input by: a constant, an estimate of the `untrained` log-odds, and then the components."""
    inputs = inputs.double()
    mean, spread = inputs.mean(0), inputs.std(0)
    spread += 0.05 * spread.median() + 1e-8
    scores, strengths, directions = torch.linalg.svd((inputs - mean) / spread, full_matrices=False)
    variances = strengths**2 / len(inputs)

    # An adapter has no bias, so one is read from the inputs: the mix of them that varies least around 1.
    offset = mean / spread
    constant = (offset - (variances / (variances + _RIDGE) * (directions @ offset)) @ directions) / spread
    constant /= constant @ mean
    # With this, one coordinate can take back what the untrained model says.
    own_view = strengths / (strengths**2 + _RIDGE * len(inputs)) * (untrained.double() @ scores) @ directions
    components = directions[:_COMPONENTS] * _REACH / (variances[:_COMPONENTS].sum() + 1e-8).sqrt()

    centred = torch.cat([own_view[None], components]) / spread
    return torch.cat([constant[None], centred - (centred @ mean)[:, None] * constant]).float()
