"""A response given its state, for prediction and simulation. Each object holds an array of distributions."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Array


class Distribution(Protocol):
    def density(self, y: Array) -> Array: ...

    def cdf(self, y: Array) -> Array: ...

    def quantile(self, share: Array) -> Array: ...

    def outcomes(self) -> tuple[Array, Array]:
        """Values and their weights along a new last axis: all there are, or a quadrature rule."""

    def expectation(self) -> Array:
        """Along a new last axis: the mean, or the probability of each level."""


class Discrete(NamedTuple):
    """Levels are numbered from 0, along the last axis."""

    probabilities: Array

    def density(self, y: Array) -> Array:
        return (self.probabilities * (y[..., None] == self.outcomes()[0])).sum(axis=-1)

    def cdf(self, y: Array) -> Array:
        return (self.probabilities * (y[..., None] >= self.outcomes()[0])).sum(axis=-1)

    def quantile(self, share: Array) -> Array:
        running = self.probabilities.cumsum(axis=-1)
        return (running <= share[..., None] * running[..., -1:]).sum(axis=-1).astype(float)

    def outcomes(self) -> tuple[Array, Array]:
        return np.arange(float(self.probabilities.shape[-1])), self.probabilities

    def expectation(self) -> Array:
        return self.probabilities


class Thresholded(NamedTuple):
    """The level between whose `cuts` η plus logistic noise falls. The first and the last cut are infinite."""

    eta: Array
    cuts: Array

    def density(self, y: Array) -> Array:
        return Discrete(self.expectation()).density(y)

    def cdf(self, y: Array) -> Array:
        return Discrete(self.expectation()).cdf(y)

    def quantile(self, share: Array) -> Array:
        from scipy.special import logit

        return self.cuts[1:-1].searchsorted(self.eta + logit(share), "right").astype(float)

    def outcomes(self) -> tuple[Array, Array]:
        return Discrete(self.expectation()).outcomes()

    def expectation(self) -> Array:
        from scipy.special import expit

        below, above = self.eta[..., None] - self.cuts[:-1], self.eta[..., None] - self.cuts[1:]
        return expit(below) * expit(-above) * -np.expm1(self.cuts[:-1] - self.cuts[1:])


class Normal(NamedTuple):
    mean: Array
    sd: Array

    def density(self, y: Array) -> Array:
        return np.exp(-0.5 * ((y - self.mean) / self.sd) ** 2) / (math.sqrt(2 * math.pi) * self.sd)

    def cdf(self, y: Array) -> Array:
        from scipy.special import ndtr

        return ndtr((y - self.mean) / self.sd)

    def quantile(self, share: Array) -> Array:
        from scipy.special import ndtri

        return self.mean + self.sd * ndtri(share)

    def outcomes(self) -> tuple[Array, Array]:
        nodes, weights = np.polynomial.hermite_e.hermegauss(31)
        return self.mean[..., None] + self.sd[..., None] * nodes, weights / weights.sum()

    def expectation(self) -> Array:
        return self.mean[..., None]


class Count(NamedTuple):
    mean: Array

    def density(self, y: Array) -> Array:
        from scipy.special import gammaln, xlogy

        return np.exp(xlogy(y, self.mean) - self.mean - gammaln(y + 1))

    def cdf(self, y: Array) -> Array:
        from scipy.special import pdtr

        return np.where(y < 0, 0.0, pdtr(np.maximum(y, 0), self.mean))

    def quantile(self, share: Array) -> Array:
        """Bisection between bounds nine standard deviations out."""
        room = 9 * np.sqrt(self.mean) + 25
        low, high = np.floor(np.maximum(self.mean - room, -1)), np.ceil(self.mean + room)
        for _ in range(math.ceil(math.log2(2 * room.max(where=np.isfinite(room), initial=1) + 2))):
            middle = np.ceil((low + high) / 2)
            enough = self.cdf(middle) >= share
            low, high = np.where(enough, low, middle), np.where(enough, middle, high)
        return high

    def outcomes(self) -> tuple[Array, Array]:
        """64 counts about the mean: consecutive ones, unless that would cover too little."""
        mean = self.mean[..., None]
        stride = np.maximum(np.ceil(np.sqrt(mean) / 4.5), 1)
        values = np.maximum(np.floor(mean) - 28 * stride, 0) + stride * np.arange(64)
        weights = Count(mean).density(values)
        return values, weights / weights.sum(axis=-1, keepdims=True)

    def expectation(self) -> Array:
        return self.mean[..., None]
