analysis: connectivity
title: Which channels' slow waves move together more than a person's typical pair, once the task and the scalp are taken out?
seed: 0
steps:
  density: {use: optical_density}
  coupled: {use: scalp_coupling, threshold: 0.5}
  kept:    {use: inclusion, min_trials: auto, min_channel_share: 0.5}
  hb:      {use: beer_lambert, ppf: 6}
  edges:   {use: connectivity, method: correlation}
  people:  {use: average, value: excess}
  group:   {use: one_sample_t, alternative: greater, correction: fdr_bh, tests: all}
