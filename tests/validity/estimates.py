"""Group experiments whose people are first-level estimates from real noise, and a scenario for each test of a table."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

from tests.steps.null_tables import ALL, DISCRETE, TESTS, TWO, experiments, outcome
from tests.support import output
from tests.validity.noise import HELD_OUT, recordings, with_trials


@cache
def null_estimates():
    """The GLM's HbO estimates for invented blocks in each held-out recording, scaled to mean 0 and SD 1.

    Channels and recordings differ in their noise, so the estimates have long tails, as those of real people do.
    """
    random = np.random.default_rng(0)
    invented = [with_trials(noise, "blocks", random, ("a", "b")) for noise in recordings(HELD_OUT) for _ in range(2)]
    pool = np.concatenate([output("glm", noise).query("chromophore == 'hbo'").estimate.dropna() for noise in invented])
    return (pool - pool.mean()) / pool.std()


def real(random, size):
    """A shape for `experiments`. A trace of noise keeps two draws of one estimate from being tied."""
    return random.choice(null_estimates(), size) + random.normal(0, 1e-6, size)


@dataclass(frozen=True)
class Scenario:
    """A step with the groups that it takes. Its p is in the rows of `output` that have `term`, if those are named."""

    step: str
    sizes: list[int]
    paired: bool = False
    given: dict = field(default_factory=dict)
    output: str = "tests"
    term: str | None = None

    def p(self, table):
        rows = outcome(self.step, table, **self.given).outputs[self.output]
        return (rows[rows.term == self.term] if self.term else rows).p.to_numpy()

    def table(self, count, shape="normal", spreads=1, seed=0):
        table = experiments(count, self.sizes, self.paired, spreads, shape, seed)
        if self.step == "mixed_model" or "load" in self.given.get("factors", ()):
            return with_loads(table, shape, dict(zip("abc", np.broadcast_to(spreads, len(self.sizes)), strict=False)))
        return table.assign(standard_error=np.exp(table.other / 5), age=40 + 10 * table.other)


def with_loads(table, shape, spreads):
    """Each person at three loads, about a level of their own."""
    table = table.loc[table.index.repeat(3)].reset_index(drop=True)
    noise = experiments(1, [len(table)], shape=shape, seed=99).estimate * table.level.map(spreads)
    return table.assign(load=np.array([*"xyz"])[table.index % 3], estimate=table.estimate + 0.7 * noise)


def with_effect(table):
    """Level a lies 1.5 SD higher and mostly shows heads, `other` follows the estimate, and people keep their place."""
    is_first, random = table.level == "a", np.random.default_rng(1)
    estimate = table.estimate + 1.5 * is_first
    heads = np.where(is_first, random.random(len(table)) < 0.8, random.random(len(table)) < 0.25)
    return table.assign(estimate=estimate, other=table.other + 2 * estimate, coin=heads.astype(float))


ROBUST = {"equal_variance": False}
GROUPS, LOADS = {"predictors": ["level"]}, {"predictors": ["level", "load", "level:load"]}
SCENARIOS = {name: Scenario(*parts) for name, parts in (TESTS | DISCRETE).items()} | {
    "bayes_t": Scenario("bayes_t", [18, 20], given=TWO),
    "Brunner-Munzel": Scenario("mann_whitney", [12, 20], given=TWO | ROBUST),
    "ancova": Scenario("anova", [12, 15, 18], given={"factors": "level", "covariates": "age"}, term="level"),
    "linear_regression": Scenario("linear_regression", [12, 20], given=GROUPS, output="terms"),
    "simple effects": Scenario("linear_regression", [12, 20], given=GROUPS | {"means": "level"}, output="contrasts"),
    "logistic_regression": Scenario("logistic_regression", [30, 40], given=GROUPS | {"value": "coin"}, output="terms"),
    "mixed_model": Scenario("mixed_model", [12, 14], given=LOADS | {"means": "level"}, output="contrasts"),
    "reliability": Scenario("reliability", [20, 20], paired=True, given=ALL, term="agreement"),
    "meta_analysis": Scenario("meta_analysis", [12], output="summary", term="pooled"),
    "compare, ordinal": Scenario("compare", [12, 20], given=ALL | {"scale": "ordinal"}),
}
