"""A region's standard error, total haemoglobin's, and group tests weighted by precision, on real noise."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from kr.values.design import Design, Membership
from tests.support import call
from tests.validity.noise import recordings, with_trials

DESIGN = Design(
    sources=("participant", "recording"),
    measured=("channel", "region", "condition", "chromophore"),
    computed=("estimate", "standard_error", "ci_low", "ci_high", "statistic", "df", "p", "n", "unit", "coverage"),
)
BY = ["participant", "condition", "chromophore"]


@cache
def null_channels(design):
    """The GLM's estimates and their errors' parts, for 50 draws of invented trials in each held-out recording."""
    random, estimates, errors = np.random.default_rng(0), [], []
    for noise in recordings() * 50:
        outputs = call("glm", with_trials(noise, design, random, ("a", "b")), hbt=True).outputs
        estimates.append(outputs["estimates"])
        errors.append(outputs["errors"])
    names = np.repeat([f"p{index}" for index in range(len(estimates))], list(map(len, estimates)))
    return [
        pd.concat(tables, ignore_index=True).assign(participant=names, recording=names)
        for tables in (estimates, errors)
    ]


@cache
def null_fits(design, size):
    """The channels' and the regions' estimates. A region is `size` channels that follow each other."""
    estimates, errors = null_channels(design)
    members = [
        Membership(f"r{place // size}", name, person)
        for person, channels in estimates.groupby("participant").channel.unique().items()
        for place, name in enumerate(channels)
    ]
    facts, by = {"design": DESIGN, "regions": members}, [*BY, "recording"]
    return estimates, call(
        "region_average", estimates, facts, {"errors": errors}, by=by, missing_channels="ignore"
    ).outputs["table"]


def rate(p):
    return (p.dropna() <= 0.05).mean()


def individual(regions):
    return call("individual_t", regions, by=[*BY, "region"]).outputs["tests"]


@pytest.mark.parametrize(("design", "size"), [("blocks", 4), ("blocks", 12), ("events", 4)])
def test_one_persons_region_holds_its_level(design, size):
    channels, regions = null_fits(design, size)
    rates = individual(regions).groupby("chromophore").p.apply(rate)
    print(design, size, len(regions) // 3, rates.round(3).to_dict(), rate(channels.query("chromophore == 'hbt'").p))
    assert list(rates.index) == ["hbo", "hbr", "hbt"]
    assert rates.between(0.03, 0.07).all()
    assert 0.03 < rate(channels.query("chromophore == 'hbt'").p) < 0.07


def test_it_would_not_if_channels_were_taken_as_independent():
    hbo = null_fits("blocks", 4)[0].query("chromophore == 'hbo'")
    region = hbo.groupby(["participant", "condition"]).cumcount() // 4
    sums = (
        hbo.assign(variance=hbo.standard_error**2)
        .groupby(["participant", "condition", region])[["estimate", "variance"]]
        .sum()
    )
    print("independent", (sums.estimate.abs() > 2.07 * sums.variance**0.5).mean())
    assert (sums.estimate.abs() > 2.07 * sums.variance**0.5).mean() > 0.12


def test_a_mean_over_runs_holds_its_level():
    regions = null_fits("blocks", 4)[1]
    runs = regions.assign(participant=regions.recording.str[1:].astype(int) // 2)
    people = call("average", runs, {"design": DESIGN}, by=[*BY, "region"]).outputs["table"]
    print("runs", len(people), rate(individual(people).p))
    assert 0.03 < rate(individual(people).p) < 0.07


def groups(count, people, between, seed=0):
    """Experiments whose people are regions' estimates with their errors. `between` is their true SD, in typical errors."""
    pool, random = null_fits("blocks", 4)[1].query("chromophore == 'hbo'").dropna(), np.random.default_rng(seed)
    drawn = pool.iloc[random.integers(len(pool), size=count * people)]
    own = between * pool.standard_error.median() * random.normal(size=len(drawn))
    experiment, participant = np.divmod(np.arange(len(drawn)), people)
    columns = {"estimate": drawn.estimate.to_numpy() + own, "standard_error": drawn.standard_error.to_numpy()}
    return pd.DataFrame({"experiment": experiment, "participant": participant, **columns})


def weighted_p(step, table, weights="precision", **given):
    return call(step, table, by=["experiment"], weights=weights, **given).outputs["tests"].p


@pytest.mark.parametrize("between", [0, 1, 3])
@pytest.mark.parametrize("people", [6, 12, 24])
def test_weighting_by_precision_holds_the_level(people, between):
    count = 100_000 // people
    table, two = groups(count, people, between), {"factor": "level", "levels": ["a", "b"]}
    # A third of the people are in the group that is twice as noisy.
    gain = np.where(table.participant % 3 == 0, 2, 1)
    apart = table.assign(
        level=np.where(gain == 2, "a", "b"),
        estimate=1 + gain * table.estimate,
        standard_error=gain * table.standard_error,
    )
    pairs = pd.concat([table.assign(level="a"), groups(count, people, between, seed=1).assign(level="b")])
    rates = [rate(weighted_p("one_sample_t", table)), rate(weighted_p("paired_t", pairs, **two))]
    rates += [rate(weighted_p("two_sample_t", apart, **two))] if people > 6 else []
    print(people, between, np.round(rates, 3))
    assert 0.03 < min(rates) <= max(rates) < 0.07


def test_errors_that_are_wrong_cost_power_and_not_the_level():
    table = groups(3000, 12, 0)
    misleading = table.standard_error.sample(frac=1, random_state=0).to_numpy() / 3
    print("wrong", rate(weighted_p("one_sample_t", table.assign(standard_error=misleading))))
    assert 0.03 < rate(weighted_p("one_sample_t", table.assign(standard_error=misleading))) < 0.07


@pytest.mark.parametrize(("between", "least_gain"), [(0, 0.08), (3, -0.01)])
def test_weighting_gains_power_where_first_level_noise_dominates(between, least_gain):
    table = groups(3000, 16, between)
    table["estimate"] += 2.3 * table.estimate.std() / 4
    equal, weighted = (rate(weighted_p("one_sample_t", table, weights)) for weights in ("equal", "precision"))
    print("power", between, equal, weighted)
    assert weighted > equal + least_gain
