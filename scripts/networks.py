"""Fit one of the small networks that ship in the package."""

from collections.abc import Sequence

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from knowsvc.claims.network import Network, Vectors

# Several small networks, side by side in one hidden layer, depend less on their seeds than one large one.
NETWORKS, WIDTH, EPOCHS = 3, 64, 15


def fit_network(inputs: Vectors, labels: Sequence[int], classes: int, penalty: float) -> Network:
    """The scaler is folded into the first layer, and the networks' logits are averaged."""
    scaler = StandardScaler().fit(inputs)
    scaled = scaler.transform(inputs)
    networks = [MLPClassifier((WIDTH,), alpha=penalty, random_state=seed) for seed in range(NETWORKS)]
    for network in networks:
        for _ in range(EPOCHS):
            network.partial_fit(scaled, labels, classes=range(classes))
    weights = np.hstack([each.coefs_[0] for each in networks]) / scaler.scale_[:, None]
    return Network(
        hidden_weights=weights,
        hidden_bias=np.hstack([each.intercepts_[0] for each in networks]) - scaler.mean_ @ weights,
        output_weights=np.vstack([each.coefs_[1] for each in networks]) / NETWORKS,
        output_bias=np.mean([each.intercepts_[1] for each in networks], axis=0),
    )
