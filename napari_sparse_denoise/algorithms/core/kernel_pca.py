"""Kernel PCA, and four ways back from its feature space."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ...utils.aliases import Values

Kernel = Literal["tanh", "polynomial", "rbf"]
Solver = Literal["inner-product", "distance", "fixed-point", "ridge"]

#: The kernels that each solver can work with, its default first.
KERNELS: dict[Solver, tuple[Kernel, ...]] = {
    "inner-product": ("tanh", "polynomial"),
    "distance": ("rbf",),
    "fixed-point": ("rbf",),
    "ridge": ("rbf", "tanh", "polynomial"),
}
_FIXED_POINT_STEPS = 8


def evaluate(kernel: Kernel, scale: float, a: Values, b: Values) -> Values:
    """tanh(s⟨a, b⟩), (s⟨a, b⟩ + 1)³ or exp(−s‖a − b‖²), between all rows of `a` and `b`."""
    products = (scale * a) @ b.T
    if kernel == "tanh":
        return np.tanh(products, out=products)
    if kernel == "polynomial":
        products += 1
        return products * products * products
    products = 2 * products - scale * (np.sum(a * a, axis=1)[:, None] + np.sum(b * b, axis=1))
    return np.exp(products, out=products)


@dataclass(frozen=True)
class KernelPCA:
    """The leading components of `examples` (rows) in a kernel's feature space.

    Attributes
    ----------
    alphas
        Each column gives a unit component as a sum of the examples' features.
    overlaps
        The inner product of each example's feature with each component.
    means, norms
        The inner product of each example's feature with the mean feature, and with itself.
    inverse
        For the ridge solver: the weights that map components back to examples.
    """

    kernel: Kernel
    scale: Any
    examples: Values
    alphas: Values
    overlaps: Values
    means: Values
    norms: Values
    inverse: Values

    @classmethod
    def fit(cls, examples: Values, kernel: Kernel, scale: float) -> Self:
        matrix = evaluate(kernel, scale, examples, examples)
        means = matrix.mean(axis=0)
        values, vectors = np.linalg.eigh(matrix - means - means[:, None] + means.mean())
        # tanh is not positive definite: only components of positive variance exist.
        kept = np.flatnonzero(values > max(1e-8 * values[-1], 1e-12))[::-1][:512]
        alphas = vectors[:, kept] / np.sqrt(values[kept])
        return cls(
            kernel, scale, examples, alphas, matrix @ alphas, means, np.diag(matrix), examples[:0]
        )

    def keeping(self, n_components: int, solver: Solver) -> Self:
        """The leading components alone, made ready for a solver."""
        kept = replace(
            self, alphas=self.alphas[:, :n_components], overlaps=self.overlaps[:, :n_components]
        )
        if solver != "ridge":
            return kept
        matrix = kept._similarity(kept.coordinates) + 0.05 * np.eye(len(self.examples))
        return replace(
            kept, inverse=np.linalg.solve(matrix, self.examples - self.examples.mean(axis=0))
        )

    @property
    def coordinates(self) -> Values:
        """The examples' own projections."""
        return self.overlaps - self.means @ self.alphas

    def project(self, signals: Values) -> Values:
        return (
            evaluate(self.kernel, self.scale, signals, self.examples) @ self.alphas
            - self.means @ self.alphas
        )

    def preimage(
        self, projections: Values, solver: Solver, n_neighbours: int, damping: float
    ) -> Values:
        """Signals whose features are close to these projections.

        `damping` is the variance of the noise in a projection, for the two solvers that work in
        the span of its neighbours. With none they solve by plain least squares.
        """
        if solver == "ridge":
            return self._similarity(projections) @ self.inverse + self.examples.mean(axis=0)
        # The squared distance to each example's feature, less the projection's own norm.
        remoteness = (-2 * projections) @ self.overlaps.T
        remoteness += self.norms - 2 * self.means
        count = min(n_neighbours, len(self.examples))
        nearest = np.argpartition(remoteness, count - 1, axis=1)[:, :count]
        neighbours = self.examples[nearest]
        centroid = neighbours.mean(axis=1)
        if solver == "fixed-point":
            return self._fixed_point(projections, centroid)

        products = (self.norms[nearest] - np.take_along_axis(remoteness, nearest, axis=1)) / 2
        neighbours -= centroid[:, None]
        if solver == "inner-product":
            targets = self._inner_products(products) - np.einsum("nkd,nd->nk", neighbours, centroid)
        else:
            own = self.means.mean() + np.sum(
                projections * (projections + 2 * self.means @ self.alphas), axis=1
            )
            distances = -np.log(np.clip(products + (1 - own[:, None]) / 2, 1e-12, 1)) / self.scale
            targets = (np.sum(neighbours**2, axis=2) - distances) / 2
        targets -= targets.mean(axis=1, keepdims=True)
        gram = neighbours @ neighbours.transpose(0, 2, 1)
        floor = 1e-9 * np.trace(gram, axis1=1, axis2=2)[:, None, None] + 1e-12
        gram += (count * damping + floor) * np.eye(count)
        weights = np.linalg.solve(gram, targets[..., None])[..., 0]
        return centroid + np.einsum("nk,nkd->nd", weights, neighbours)

    def _inner_products(self, values: Values) -> Values:
        """The kernel's inverse."""
        if self.kernel == "tanh":
            return np.arctanh(np.clip(values, -1 + 1e-9, 1 - 1e-9)) / self.scale
        return (np.cbrt(values) - 1) / self.scale

    def _fixed_point(self, projections: Values, start: Values) -> Values:
        shares = projections @ self.alphas.T + 1 / len(self.examples)
        for _ in range(_FIXED_POINT_STEPS):
            weights = shares * evaluate("rbf", self.scale, start, self.examples)
            total = weights.sum(axis=1, keepdims=True)
            # Far from every example the iteration has nothing to divide by; it stays put.
            start = np.divide(weights @ self.examples, total, out=start, where=total > 1e-3)
        return start

    def _similarity(self, projections: Values) -> NDArray[Any]:
        coordinates = self.coordinates
        width = 2 * np.mean(np.sum(coordinates**2, axis=1)) or 1
        return evaluate("rbf", 1 / width, projections, coordinates)
