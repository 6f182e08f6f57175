"""The LSTM-cVAE as functions of its weights. The same code trains on torch tensors and runs on NumPy arrays."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

LSTM_SIZE = 48
HIDDEN_SIZE = 64
LATENT_SIZE = 4
HORIZON = 8  # periods
FEATURE_COUNT = 15
CONTEXT_SIZE = LSTM_SIZE + FEATURE_COUNT
MAX_RESIDUAL = 16.0  # m/s^2 per axis that the network may add to the spring
MAX_FEATURE = 5.0

# Input and output sizes. The names here and in WEIGHT_SHAPES are keys in model files.
LAYER_SIZES = {
    "lstm": (CONTEXT_SIZE, 4 * LSTM_SIZE),
    "prior": (CONTEXT_SIZE, 2 * LATENT_SIZE),
    "recognition/hidden": (CONTEXT_SIZE + 3 * HORIZON, HIDDEN_SIZE),
    "recognition/output": (HIDDEN_SIZE, 2 * LATENT_SIZE),
    "generator/hidden": (CONTEXT_SIZE + LATENT_SIZE, HIDDEN_SIZE),
    "generator/output": (HIDDEN_SIZE + FEATURE_COUNT, 3 * HORIZON),
}
WEIGHT_SHAPES = {
    "features/centre": (FEATURE_COUNT,),
    "features/scale": (FEATURE_COUNT,),
    **{f"{name}/weight": shape for name, shape in LAYER_SIZES.items()},
    **{f"{name}/bias": shape[1:] for name, shape in LAYER_SIZES.items()},
}


class Network:
    """`backend` is the module numpy or torch. Every method takes any leading batch dimensions."""

    def __init__(self, weights: Mapping[str, Any], backend: ModuleType) -> None:
        self.weights, self._backend = weights, backend
        self._layers = {name: (weights[f"{name}/weight"], weights[f"{name}/bias"]) for name in LAYER_SIZES}

    def encode_state(
        self, hand: Any, hand_velocity: Any, robot: Any, velocity: Any, goal: Any, lstm_state: Any
    ) -> tuple[Any, Any]:
        """Take one LSTM step on positions in m and velocities in m/s, each (..., 3).

        Return the cVAE's context x (..., CONTEXT_SIZE) and the new `lstm_state` (..., 2 * LSTM_SIZE).
        """
        tanh, goal_error = self._backend.tanh, goal - robot
        features = (
            self._concatenate(hand, robot, goal_error, hand_velocity, velocity)
            - self.weights["features/centre"]
        )
        features = MAX_FEATURE * tanh(features / (MAX_FEATURE * self.weights["features/scale"]))
        activations = tanh(self._apply_layer("lstm", lstm_state[..., :LSTM_SIZE], features))
        gates = 0.5 + 0.5 * activations  # a sigmoid, which NumPy lacks
        forget_gate, input_gate, output_gate = (
            gates[..., i * LSTM_SIZE : (i + 1) * LSTM_SIZE] for i in range(3)
        )
        cell = forget_gate * lstm_state[..., LSTM_SIZE:] + input_gate * activations[..., 3 * LSTM_SIZE :]
        output = output_gate * tanh(cell)
        return self._concatenate(output, features), self._concatenate(output, cell)

    def compute_prior(self, context: Any) -> tuple[Any, Any]:
        """Return the mean and standard deviation (..., LATENT_SIZE) of p(z | x)."""
        return self._split_gaussian(self._apply_layer("prior", context))

    def compute_posterior(self, context: Any, accelerations: Any) -> tuple[Any, Any]:
        """Return the mean and standard deviation of q(z | x, y), for `accelerations` y (..., 3 * HORIZON)."""
        hidden = self._backend.tanh(self._apply_layer("recognition/hidden", context, accelerations))
        return self._split_gaussian(self._apply_layer("recognition/output", hidden))

    def decode_residuals(self, context: Any, latent: Any) -> Any:
        """Return the mean of p(y | z, x) minus the spring's acceleration, (..., 3 * HORIZON) in m/s^2."""
        tanh = self._backend.tanh
        hidden = tanh(self._apply_layer("generator/hidden", context, latent))
        return MAX_RESIDUAL * tanh(
            self._apply_layer("generator/output", hidden, context[..., LSTM_SIZE:]) / 4
        )

    def predict_residual(self, context: Any, noise: Any) -> Any:
        """Return the first residual (..., 3) in m/s^2, for a latent `noise` standard deviations from the prior."""
        mean, deviation = self.compute_prior(context)
        return self.decode_residuals(context, mean + deviation * noise)[..., :3]

    def _apply_layer(self, name: str, *inputs: Any) -> Any:
        weight, bias = self._layers[name]
        return (self._concatenate(*inputs) if inputs[1:] else inputs[0]) @ weight + bias

    def _concatenate(self, *parts: Any) -> Any:
        return self._backend.concatenate(parts, -1)

    def _split_gaussian(self, output: Any) -> tuple[Any, Any]:
        return output[..., :LATENT_SIZE], self._backend.exp(
            3 * self._backend.tanh(output[..., LATENT_SIZE:] / 3)
        )
