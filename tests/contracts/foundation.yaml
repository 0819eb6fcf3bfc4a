# Each file here is an analysis of the simulated study in tests/support.py. Together they use every step.
analysis: foundation
steps:
  density:   {use: optical_density}
  coupled:   {use: scalp_coupling}
  steady:    {use: tddr}
  hb:        {use: beer_lambert, from: coupled}
  filtered:  {use: band_pass}
  curves:    {use: block_average}
  betas:     {use: glm, from: hb}
  areas:     {use: area_average}
  regions:   {use: region_average, from: betas}
  people:    {use: average}
  contrasts: {use: contrast}
  group:     {use: one_sample_t}
  model:     {use: linear_regression, from: study.cohort, value: score, predictors: [age, group, "age:group"]}
  kinds:     {use: k_means, from: study.cohort, features: [x1, x2, x3], clusters: 3, reference: site}
