"""Embeddings, dimension, canonical correlation and networks, each against a known truth."""

import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.spatial.distance import pdist
from sklearn.datasets import make_swiss_roll

from kr import Refusal
from kr.ontology.catalogue import catalogue
from kr.steps.learning import network
from kr.values.design import Design
from tests.steps.learning_support import figure, named, people, with_model
from tests.support import call, output

XYZ = ["x0", "x1", "x2"]
PLANE = ["component_1", "component_2"]


@pytest.fixture(scope="module")
def roll():
    points, angle = make_swiss_roll(800, random_state=0)
    return people(points, along=(angle * np.hypot(1, angle) + np.arcsinh(angle)) / 2, up=points[:, 1])


@pytest.mark.parametrize("method", ["mle", "two_nn", "correlation", "local_pca"])
def test_a_swiss_roll_has_dimension_two_even_with_repeated_rows(roll, method):
    found = output("intrinsic_dimension", pd.concat([roll, roll[:50]]), features=XYZ, method=method)
    assert figure(found, "dimension") == pytest.approx(2, abs=0.25)


def test_a_solid_in_more_features_has_its_own_dimension():
    random = np.random.default_rng(0)
    table = people(random.normal(size=(500, 4)) @ random.normal(size=(4, 12)))
    assert figure(output("intrinsic_dimension", table, features=named(table)), "dimension") == pytest.approx(4, abs=0.4)


def test_isomap_unrolls_the_roll_and_pca_does_not(roll):
    agreement = {}
    for method in ("isomap", "pca"):
        flat = output("embed", roll, features=XYZ, method=method, neighbours=8, standardize=False)
        agreement[method] = np.corrcoef(pdist(flat[PLANE]), pdist(flat[["along", "up"]]))[0, 1]
    assert agreement["isomap"] > 0.99 and agreement["pca"] < 0.6


@pytest.mark.parametrize("method", catalogue().step("embed").fields["method"].choices)
def test_each_method_keeps_a_plane_whatever_the_order_of_rows(method):
    random = np.random.default_rng(1)
    table = people(random.uniform(size=(100, 2)) @ np.linalg.qr(random.normal(size=(5, 2)))[0].T)
    first, again = (
        call("embed", rows, features=named(table), method=method, standardize=False).outputs
        for rows in (table, table.sample(frac=1, random_state=0))
    )
    assert figure(first["summary"], "trustworthiness") > 0.93
    pd.testing.assert_frame_equal(first["embedding"], again["embedding"], check_exact=True)
    if "model" in first:
        applied = with_model("apply_model", table, {"model": first["model"]}, features=named(table)).outputs["applied"]
        pd.testing.assert_frame_equal(applied, first["embedding"], check_exact=True)


def test_pca_gives_the_eigenvalues_of_the_correlation_matrix(roll):
    found = call("embed", roll, features=XYZ).outputs
    values = np.linalg.eigvalsh(roll[XYZ].corr())[::-1]
    np.testing.assert_allclose(found["embedding"][PLANE].var(), values[:2])
    assert figure(found["summary"], "explained_variance[component_1]") == pytest.approx(values[0] / 3)


def test_ica_unmixes_sources():
    sources = np.random.default_rng(0).laplace(size=(1000, 2))
    table = people(sources @ [[1, 0.5, 0.2], [0.6, 1, -1]], a=sources[:, 0], b=sources[:, 1])
    found = output("embed", table, features=XYZ, method="ica")
    assert (found[[*PLANE, "a", "b"]].corr().loc[PLANE, ["a", "b"]].abs().max() > 0.99).all()


def test_sammon_and_mds_each_do_best_by_their_own_stress(roll):
    table = pd.concat([roll[:80], roll[:1].assign(participant="twin")])
    true = pdist(table[XYZ])
    squares = [
        np.square(pdist(output("embed", table, features=XYZ, method=method, standardize=False)[PLANE]) - true)[true > 0]
        for method in ("sammon", "mds", "pca")
    ]
    assert np.argmin([each @ (1 / true[true > 0]) for each in squares]) == 0
    assert np.argmin([each.sum() for each in squares]) == 1


def test_a_diffusion_map_finds_the_angle_on_an_unevenly_sampled_circle():
    even = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    angle = even + 0.5 * np.sin(even)
    table = people(np.column_stack([np.cos(angle), np.sin(angle)]))
    found = output("embed", table, features=named(table), method="diffusion_map", standardize=False)
    assert np.corrcoef(pdist(found[PLANE]), pdist(table[named(table)]))[0, 1] > 0.999


def test_canonical_correlation_agrees_with_r():
    random = np.random.default_rng(0)
    points = random.normal(size=(60, 7)) + random.normal(size=(60, 1)) * random.normal(size=7)
    table = people(points)
    found = call("canonical_correlation", table, features=named(table)[:4], second_features=named(table)[4:]).outputs
    # R 4.2.2: cancor, and Wilks's test from summary.manova.
    np.testing.assert_allclose(found["correlations"].estimate, [0.8230297242179, 0.1639023344174, 0.0736208921132])
    first = found["correlations"][["statistic", "df", "df2", "p"]].iloc[0]
    np.testing.assert_allclose(first, [6.47072168424, 12, 140.516322109, 4.31720675786e-09])
    assert found["embedding"].component_2.corr(found["embedding"].second_component_2) == pytest.approx(
        found["correlations"].estimate[1]
    )


def test_backpropagation_gives_the_numerical_gradient():
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape) for shape in [(3, 4), (1, 4), (4, 2), (1, 2), (2, 3), (1, 3)]]
    points = random.normal(size=(5, 3))

    def loss(flat, index):
        own = [*weights[:index], flat.reshape(weights[index].shape), *weights[index + 1 :]]
        return np.square(network.encode(own[:-2], points) @ own[-2] + own[-1] - points).sum() / 10

    for index, gradient in enumerate(network.backpropagate(weights, points, lambda out: out - points)):
        np.testing.assert_allclose(
            gradient.ravel(), approx_fprime(weights[index].ravel(), loss, 1e-7, index), atol=1e-5
        )


@pytest.mark.parametrize("pretraining", ["denoising", "rbm"])
def test_pretraining_finds_hidden_causes_among_noise(pretraining):
    random = np.random.default_rng(0)
    causes = random.choice([-1, 1], size=(300, 2))
    table = people(causes.repeat(5, axis=1) @ np.eye(10, 30) + random.normal(0, 0.5, (300, 30)))
    explained = {}
    for method in (pretraining, "none"):
        codes = output("autoencoder", table, features=named(table), layers=[6, 3], pretraining=method, epochs=60)
        basis = codes.filter(like="component").assign(one=1)
        explained[method] = 1 - np.linalg.lstsq(basis, causes)[1].sum() / causes.size
    assert explained[pretraining] > 0.7 > explained["none"]


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_a_long_table_of_trials_embeds_as_the_wide_one(seed):
    random = np.random.default_rng(seed)
    wide = people(random.normal(size=(12, 3)), trial=np.arange(12) % 4).assign(participant=np.repeat(list("abc"), 4))
    long = wide.melt(["participant", "trial"], var_name="channel", value_name="estimate")
    facts = {"design": Design(sources=("participant", "trial"))}
    pd.testing.assert_frame_equal(
        output("embed", long.sample(frac=1, random_state=seed), facts, features={"across": ["channel"]}),
        output("embed", wide, facts, features=XYZ),
    )


def test_rows_without_keys_can_be_matched_to_their_coordinates(roll):
    bare = roll[XYZ][:20]
    np.testing.assert_allclose(
        bare.merge(output("embed", bare, features=XYZ))[PLANE], output("embed", roll[:20], features=XYZ)[PLANE]
    )


def test_a_row_with_a_gap_is_a_recorded_exclusion(roll):
    outcome = call("embed", roll[:20].assign(x1=roll.x1[1:20]), features=XYZ)
    assert len(outcome.outputs["embedding"]) == 19
    assert [each.keys for each in outcome.exclusions] == [{"participant": "p0"}]


@pytest.mark.parametrize(
    ("step", "given", "cause"),
    [
        ("embed", {"components": 4}, "3 components at most"),
        ("embed", {"method": "lle", "neighbours": 20}, "below the number of observations"),
        ("embed", {"method": "tsne", "perplexity": 30}, "below the number of observations"),
        ("embed", {"features": ["x0", "participant"]}, "must hold numbers"),
        ("intrinsic_dimension", {}, "22 distinct observations"),
        ("canonical_correlation", {"second_features": ["x0"]}, "cannot be a feature too"),
    ],
)
def test_refusals(roll, step, given, cause):
    with pytest.raises(Refusal, match=cause):
        call(step, roll[:20], **{"features": XYZ} | given)


def test_a_missing_library_is_named_with_its_extra(roll, monkeypatch):
    monkeypatch.setitem(sys.modules, "minisom", None)
    with pytest.raises(Refusal, match=r"needs MiniSom.*\[learning\]"):
        call("embed", roll, features=XYZ, method="som")
