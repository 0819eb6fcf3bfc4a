analysis: block-average
title: What is the time course of each condition's response, and is its mean from 5 to 15 s above or below zero?
steps:
  density:  {use: optical_density}
  coupled:  {use: scalp_coupling, threshold: 0.5}
  kept:     {use: inclusion, min_trials: auto, min_channel_share: 0.5}
  levelled: {use: spline}
  despiked: {use: wavelet}
  filtered: {use: low_pass, high_hz: 0.5}
  hb:       {use: beer_lambert, ppf: 6}
  curves:   {use: block_average, start_s: -2, end_s: 20, overlap: separate, short_channels: auto}
  regions:  {use: region_average}
  people:   {use: average}
  features: {use: response_features, measures: mean, start_s: 5, end_s: 15}
  group:    {use: one_sample_t, correction: fdr_bh, tests: all}
