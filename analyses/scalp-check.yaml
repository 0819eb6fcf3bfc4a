analysis: scalp-check
title: The activation analysis, with what kr explain needs to judge latency and the scalp
seed: 0
steps:
  density:       {use: optical_density}
  coupled:       {use: scalp_coupling, threshold: 0.5}
  kept:          {use: inclusion, min_trials: auto, min_channel_share: 0.5}
  hb:            {use: beer_lambert, ppf: 6}
  curves:        {use: block_average, start_s: -2, end_s: 25}
  betas:         {use: glm, from: hb, noise: ar_irls, hrf: spm, short_channels: auto}
  regions:       {use: region_average}
  people:        {use: average}
  group:         {use: one_sample_t, correction: fdr_bh, tests: all}
  scalp:         {use: scalp_signal, from: hb}
  scalp_betas:   {use: glm, noise: ar_irls, hrf: spm, short_channels: none}
  scalp_regions: {use: region_average}
  scalp_people:  {use: average}
  scalp_group:   {use: one_sample_t, correction: fdr_bh}
