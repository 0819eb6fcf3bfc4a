analysis: hyperscanning
title: Where, and in which condition, are two people more coherent than people who did the same task apart? Needs dyads.
seed: 0
steps:
  density: {use: optical_density}
  coupled: {use: scalp_coupling, threshold: 0.5}
  kept:    {use: inclusion, min_trials: auto, min_channel_share: 0.5}
  hb:      {use: beer_lambert, ppf: 6}
  edges:   {use: connectivity, method: wavelet_coherence, between: dyad}
  dyads:   {use: average, value: excess}
  group:   {use: one_sample_t, alternative: greater, correction: fdr_bh, tests: all}
