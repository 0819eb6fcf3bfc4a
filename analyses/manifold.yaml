analysis: manifold
title: How many dimensions do single trials span, and how do they lie? Needs 22 or more trials in all, one montage and the `learning` extra, as in the tapping study or the demo.
seed: 0
steps:
  density:   {use: optical_density}
  coupled:   {use: scalp_coupling, threshold: 0.5}
  kept:      {use: inclusion, min_trials: auto, min_channel_share: 0.5}
  steady:    {use: tddr}
  hb:        {use: beer_lambert, ppf: 6}
  trials:    {use: trial_features, measures: [mean], start_s: 2, end_s: 12}
  dimension: {use: intrinsic_dimension, features: {across: [channel, chromophore]}, by: []}
  linear:    {use: embed, from: trials, method: pca, features: {across: [channel, chromophore]}, by: []}
  map:       {use: embed, from: trials, method: isomap, features: {across: [channel, chromophore]}, by: []}
  kinds:     {use: k_means, from: linear, features: [component_1, component_2], standardize: false, unit_of_analysis: observation, by: []}
