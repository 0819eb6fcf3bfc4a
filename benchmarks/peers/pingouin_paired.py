"""A paired t-test for each channel, by a Pingouin loop that records nothing."""

import sys

import pandas as pd
import pingouin

table = pd.read_csv(sys.argv[1]).pivot(index="participant", columns=["channel", "side"], values="estimate")
channels = table.columns.unique("channel")
tests = pd.concat(pingouin.ttest(table[each, "right"], table[each, "left"], paired=True) for each in channels)
tests["p_adjusted"] = pingouin.multicomp(tests["p_val"].to_numpy(), method="fdr_bh")[1]
print(tests.to_csv())
