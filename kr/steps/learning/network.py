"""Small dense networks: greedy pretraining of one layer at a time, and fine-tuning on labels.

Denoising autoencoders are those of Vincent et al. 2010; stacked Boltzmann machines, of Hinton and Salakhutdinov 2006.
A network is a list of weights and biases in turn. Hidden units are logistic, and inputs have unit variance.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.special import expit, softmax

Weights = list[np.ndarray]
_BATCH, _RATE, _DECAY = 64, 0.01, 1e-3


def encode(weights: Weights, points: np.ndarray) -> np.ndarray:
    for matrix, bias in zip(weights[::2], weights[1::2], strict=True):
        points = expit(points @ matrix + bias)
    return points


def _layer(inputs: int, outputs: int, random: np.random.Generator) -> Weights:
    return [random.uniform(-1, 1, (inputs, outputs)) * np.sqrt(6 / (inputs + outputs)), np.zeros((1, outputs))]


def _descend(
    weights: Weights, gradients: Callable[[np.ndarray], Weights], count: int, epochs: int, random: np.random.Generator
) -> None:
    """Adam (Kingma and Ba 2015), in place. `gradients` gets the rows of a batch."""
    means, squares = ([np.zeros_like(array) for array in weights] for _ in range(2))
    batches = (rows for _ in range(epochs) for rows in np.array_split(random.permutation(count), -(-count // _BATCH)))
    for step, rows in enumerate(batches, 1):
        rate = _RATE * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        for array, gradient, mean, square in zip(weights, gradients(rows), means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            array -= rate * mean / (np.sqrt(square) + 1e-8)


def backpropagate(weights: Weights, points: np.ndarray, residual: Callable[[np.ndarray], np.ndarray]) -> Weights:
    """Gradients of the mean loss. The last layer is linear, and `residual` is the loss's derivative by its output."""
    activity = [points]
    for index in range(0, len(weights) - 2, 2):
        activity.append(encode(weights[index : index + 2], activity[-1]))
    delta = residual(activity[-1] @ weights[-2] + weights[-1]) / len(points)
    gradients: Weights = []
    for below, matrix in zip(activity[::-1], weights[-2::-2], strict=True):
        gradients[:0] = [below.T @ delta, delta.sum(axis=0, keepdims=True)]
        if below is not points:
            delta = delta @ matrix.T * below * (1 - below)
    return gradients


def _denoising(points: np.ndarray, size: int, corruption: float, epochs: int, random: np.random.Generator) -> Weights:
    centre = points.mean(axis=0)
    weights = _layer(points.shape[1], size, random) + _layer(size, points.shape[1], random)

    def gradients(rows: np.ndarray) -> Weights:
        clean = points[rows]
        masked = np.where(random.random(clean.shape) < corruption, centre, clean)
        return backpropagate(weights, masked, lambda output: output - (clean - centre))

    _descend(weights, gradients, len(points), epochs, random)
    return weights[:2]


def _boltzmann(points: np.ndarray, size: int, gaussian: bool, epochs: int, random: np.random.Generator) -> Weights:
    """One step of contrastive divergence. The first layer's visible units are Gaussian, and later ones' binary."""
    weights = [*_layer(points.shape[1], size, random), np.zeros((1, points.shape[1]))]

    def gradients(rows: np.ndarray) -> Weights:
        seen = points[rows]
        hidden = encode(weights[:2], seen)
        reconstruction = (random.random(hidden.shape) < hidden) @ weights[0].T + weights[2]
        reconstruction = reconstruction if gaussian else expit(reconstruction)
        again = encode(weights[:2], reconstruction)
        joint = (reconstruction.T @ again - seen.T @ hidden) / len(rows) + _DECAY * weights[0]
        return [
            joint,
            (again - hidden).mean(axis=0, keepdims=True),
            (reconstruction - seen).mean(axis=0, keepdims=True),
        ]

    _descend(weights, gradients, len(points), epochs, random)
    return weights[:2]


def pretrain(points: np.ndarray, layers: list[int], method: str, corruption: float, epochs: int, seed: int) -> Weights:
    """Each layer learns, without labels, from the codes of the one below."""
    random = np.random.default_rng(seed)
    if method == "none":
        return [array for sizes in pairwise([points.shape[1], *layers]) for array in _layer(*sizes, random)]
    weights: Weights = []
    for size in layers:
        if method == "rbm":
            weights += _boltzmann(points, size, not weights, epochs, random)
        else:
            weights += _denoising(points, size, corruption, epochs, random)
        points = encode(weights[-2:], points)
    return weights


def fine_tune(encoder: Weights, points: np.ndarray, labels: np.ndarray, epochs: int, seed: int) -> Weights:
    """The encoder with a softmax layer on top, all trained on labels 0, 1, …, each class weighing the same."""
    random, counts = np.random.default_rng(seed), np.bincount(labels)
    targets, shares = np.eye(len(counts))[labels], (counts.mean() / counts[labels])[:, None]
    top = [np.zeros((encoder[-1].shape[1], len(counts))), np.zeros((1, len(counts)))]
    weights = [array.copy() for array in encoder] + top

    def gradients(rows: np.ndarray) -> Weights:
        by_array = backpropagate(
            weights, points[rows], lambda out: (softmax(out, axis=1) - targets[rows]) * shares[rows]
        )
        by_array[-2] += _DECAY * weights[-2]
        return by_array

    _descend(weights, gradients, len(points), epochs, random)
    return weights
