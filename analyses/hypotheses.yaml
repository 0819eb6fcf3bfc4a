analysis: hypotheses
title: Does each hypothesis hold, under the model that the design calls for?
seed: 0
choose_models: true
steps:
  density: {use: optical_density}
  coupled: {use: scalp_coupling, threshold: 0.5}
  kept:    {use: inclusion, min_trials: auto, min_channel_share: 0.5}
  hb:      {use: beer_lambert, ppf: 6}
  betas:   {use: glm, noise: ar_irls, hrf: spm, short_channels: auto}
