# The common choices of the 38 teams of the FRESH study (Yücel et al. 2025). The first of each is primary, and
# together those are `activation`.
analysis: multiverse
title: Do the hypotheses survive the choices that other analysts would have made?
seed: 0
sample: 100   # of 3,072; --sample changes it
steps:
  density: {use: optical_density}
  coupled: {use: scalp_coupling, threshold: {vary: [0.5, 0.7]}}
  kept:    {use: inclusion, min_trials: auto, min_channel_share: 0.5}
  motion:
    vary:
      none: {use: skip}
      tddr: {use: tddr}
      spline: {use: spline}
      wavelet: {use: wavelet}
  hb:      {use: beer_lambert, ppf: {vary: [6, 1]}}
  global:   # for a probe without short channels, the only answer to the scalp
    vary:
      none: {use: skip}
      removed: {use: global_component}
  filter:
    vary:
      none: {use: skip}
      band: {use: band_pass, low_hz: 0.01, high_hz: 0.5}
  betas:
    use: glm
    noise: {vary: [ar_irls, ols]}
    hrf: {vary: [spm, glover, gamma, gaussian]}
    short_channels: {vary: [auto, none]}
  regions: {use: region_average}
  people:  {use: average}
  group:   {use: one_sample_t, correction: {vary: [fdr_bh, bonferroni, none]}, tests: all}
