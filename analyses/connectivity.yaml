analysis: connectivity
title: Which channels move together once the task, the scalp and their own past are taken out?
seed: 0
steps:
  density: {use: optical_density}
  coupled: {use: scalp_coupling, threshold: 0.5}
  hb:      {use: beer_lambert, ppf: 6}
  edges:   {use: connectivity, method: correlation, remove_task: true}
  people:  {use: average}
  group:   {use: one_sample_t, correction: fdr_bh}
