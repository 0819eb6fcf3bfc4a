analysis: decoding
title: Can a new person's single trials be told apart by condition? Needs two or more conditions and participants, and one montage, as in the demo.
seed: 0
steps:
  density: {use: optical_density}
  coupled: {use: scalp_coupling, threshold: 0.5}
  kept:    {use: inclusion, min_trials: auto, min_channel_share: 0.5}
  hb:      {use: beer_lambert, ppf: 6}
  cortex:  {use: short_channel_regression, short_channels: auto}
  steady:  {use: tddr}   # after the regression, as it bends each channel's share of the scalp differently
  trials:  {use: trial_features, measures: [mean, slope], start_s: 2, end_s: 12}
  decoded: {use: classify, value: condition, features: {across: [channel, chromophore, term]}, by: [], model: lda}
