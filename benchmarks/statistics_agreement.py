"""kr's tests beside R's, on random tables with ties, gaps and unequal groups. Needs afex, emmeans, BayesFactor and pwr."""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from harness import PEERS, scratch

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import call

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sizes", type=int, nargs="+", default=[19, 30, 45, 52, 110, 240])
sizes = parser.parse_args().sizes


def simulated(index, n, ties):
    random = np.random.default_rng(index)
    cell = np.concatenate([np.arange(12) % 6, random.choice(6, n - 12, p=[0.3, 0.1, 0.2, 0.1, 0.2, 0.1])])
    people = pd.DataFrame({"participant": [f"s{each}" for each in range(n)], "age": random.normal(size=n)})
    people = people.assign(group=np.array([*"pq"])[cell % 2], site=np.array([*"uvw"])[cell // 2])
    people = people.assign(yes=random.choice(["no", "yes"], n), kind=random.choice([*"xyz"], n))
    table = people.merge(pd.DataFrame({"load": [*"aabbcc"], "hand": [*"lrlrlr"]}), how="cross")
    noise = random.gamma(3, size=6 * n) * np.tile([1, 1, 1.5, 1, 2, 1], n) / 2
    table["y"] = noise - 1.5 + 0.2 * table.age + 0.3 * (table.group == "q")
    table.loc[random.integers(72, 6 * n, 3), "y"] = np.nan
    return table.assign(set=f"t{index}").round(1 if ties else 8)


def answers(long):
    two = long[long.hand == "l"]
    one = two[two.load == "a"]
    paired, unpaired = {"factor": "load", "levels": ["b", "a"]}, {"factor": "group", "levels": ["q", "p"]}
    cases = {
        "kolmogorov_smirnov": ("kolmogorov_smirnov", one, unpaired),
        "shapiro_wilk": ("shapiro_wilk", one, {}),
        "kruskal_wallis": ("kruskal_wallis", one, {"factor": "site"}),
        "friedman": ("friedman", two, {"factor": "load"}),
        "chi_square_2x2": ("chi_square", one, {"value": "yes", "factor": "group"}),
        "chi_square": ("chi_square", one, {"value": "kind", "factor": "site"}),
        "fisher": ("fisher_exact", one, {"value": "kind", "factor": "site"}),
        "partial": ("correlation", one, {"against": "age", "controlling": "site"}),
        "welch_anova": ("anova", one, {"factors": "site", "equal_variance": False}),
        "anova_between": ("anova", one, {"factors": ["group", "site"]}),
        "anova_mixed": ("anova", long, {"factors": ["group", "site", "load", "hand"]}),
    }
    sided = {
        "one_sample_t": ("one_sample_t", one, {"mu": 0.2}),
        "fisher_2x2": ("fisher_exact", one, {"value": "yes", "factor": "group"}),
        **{name: (name, two, paired) for name in ("paired_t", "wilcoxon")},
        **{name: (name, one, unpaired) for name in ("two_sample_t", "mann_whitney", "bayes_t")},
        **{
            name: ("correlation", one, {"against": "age", "method": name})
            for name in ("pearson", "spearman", "kendall")
        },
    }
    for side in ("two_sided", "greater", "less"):
        cases |= {f"{case} {side}": (*each[:2], each[2] | {"alternative": side}) for case, each in sided.items()}
    for case, (step, table, given) in cases.items():
        outputs = call(step, table, by="set", **{"value": "y"} | given).outputs
        yield outputs["tests"].assign(case=case, **({} if case.startswith("anova") else {"term": ""}))
        if case == "anova_mixed":
            yield (pairs := outputs["pairwise"]).assign(case="pairwise", term=pairs.term + " " + pairs.compared)
    for name, n in one.groupby("set").size().items():
        for case, test in {"power_t": "two_sample_t", "power_r": "correlation", "power_anova": "anova"}.items():
            yield (
                call("power", one, test=test, n=n, effect_size=0.3)
                .outputs["power"]
                .assign(set=name, case=case, term="")
            )


long = pd.concat(
    [simulated(2 * index + ties, n, ties) for index, n in enumerate(sizes) for ties in (0, 1)], ignore_index=True
)
with scratch() as folder:
    long.to_csv(f"{folder}/in.csv", index=False)
    subprocess.run(["Rscript", PEERS / "r_tests.R", f"{folder}/in.csv", f"{folder}/out.csv"], check=True)
    both = pd.read_csv(f"{folder}/out.csv", dtype={"term": str}).fillna({"term": ""})
ours = pd.concat(answers(long)).melt(["set", "case", "term"], list(both.column.unique()), "column", "found")
both = both.merge(ours, how="left")
gap = (both.found - both.expected).abs() / both.expected.abs().clip(lower=1e-20)
both["gap"] = gap.where(both.found != both.expected, 0).fillna(np.inf)
worst = both.sort_values("gap").groupby(both.case.str.split().str[0]).tail(1)
print(f"{len(both)} figures, {(both.gap < 1e-7).sum()} within 1e-7. The largest relative gap of each test:")
print(worst.to_string(index=False))
