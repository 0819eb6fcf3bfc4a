analysis: areas
title: In which brain areas does each condition change haemoglobin, over all participants?
seed: 0
steps:
  density: {use: optical_density}
  coupled: {use: scalp_coupling, threshold: 0.5}
  kept:    {use: inclusion, min_trials: auto, min_channel_share: 0.5}
  hb:      {use: beer_lambert, ppf: 6}
  betas:   {use: glm, noise: ar_irls, hrf: spm, short_channels: auto}
  areas:   {use: area_average, atlas: gyri}
  people:  {use: average}
  group:   {use: one_sample_t, correction: fdr_bh, tests: all}
