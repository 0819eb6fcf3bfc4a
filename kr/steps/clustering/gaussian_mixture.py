"""A mixture of normal distributions, by expectation-maximisation."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from kr.steps.clustering.partitions import Partition, clustering_step
from kr.steps.kit.features import Features
from kr.steps.kit.fitting import NotEstimable

_SHAPES = {"spherical": "spherical", "diagonal": "diag", "tied": "tied", "full": "full"}
_FLOOR = 1e-10


@clustering_step()
def gaussian_mixture(
    points: np.ndarray, features: Features, clusters: int, seed: int, *, covariance: str, starts: int
) -> Partition:
    scale = np.sqrt(points.var(axis=0).mean())
    points, spread = (points - points.mean(axis=0)) / scale, points.var(axis=0) / scale**2

    def fit(sample: np.ndarray, shape: str, tries: int) -> GaussianMixture | None:
        """The likeliest fit in which no component has collapsed, as such a one has a likelihood without bound."""
        least = {"full": sample.shape[1] + 1, "tied": 0.5}.get(shape, 1.5)
        if len(sample) < max(least * clusters, clusters + (sample.shape[1] if shape == "tied" else 1)):
            return None
        options = {"covariance_type": _SHAPES[shape], "reg_covar": _FLOOR * spread.min(), "warm_start": True}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            models = [
                GaussianMixture(clusters, random_state=(seed + n) % 2**32, **options).fit(sample) for n in range(tries)
            ]
            for model in sorted(models, key=lambda candidate: -candidate.lower_bound_):
                if sound(model, sample, least) and (
                    tries == 1 or sound(model.set_params(tol=1e-8, max_iter=500).fit(sample), sample, least)
                ):
                    return model
        return None

    def sound(model: GaussianMixture, sample: np.ndarray, least: float) -> bool:
        variances = model.covariances_
        if model.covariance_type in ("full", "tied"):
            variances = np.linalg.eigvalsh(variances / np.sqrt(np.outer(spread, spread)))
        elif model.covariance_type == "diag":
            variances = variances / spread
        return variances.min() > 1e3 * _FLOOR and np.bincount(model.predict(sample), minlength=clusters).min() >= least

    fits = {
        shape: fit(points, shape, starts if clusters > 1 else 1) for shape in _SHAPES if covariance in ("auto", shape)
    }
    models = {shape: model for shape, model in fits.items() if model}
    if not models:
        raise NotEstimable("A component has too few units, or too little spread, for its covariance.")
    shape = min(models, key=lambda name: round(models[name].bic(points), 6))
    model, shift = models[shape], points.size * np.log(scale)
    chances, bic = model.predict_proba(points), model.bic(points) + 2 * shift

    def again(rows: np.ndarray) -> np.ndarray:
        if not (refitted := fit(points[rows], shape, 1)):
            raise NotEstimable
        return refitted.predict(points[rows])

    statistics = {"log_likelihood": model.score(points) * len(points) - shift, "bic": bic}
    return Partition(chances.argmax(axis=1), again, statistics, -bic, chances.max(axis=1), {"covariance": shape})
