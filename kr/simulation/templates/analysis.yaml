analysis: demo
seed: 0
steps:
  density:   {use: optical_density}
  coupled:   {use: scalp_coupling, threshold: 0.5}
  hb:        {use: beer_lambert, ppf: 6}
  curves:    {use: block_average, start_s: -2, end_s: 25}
  betas:     {use: glm, from: hb}
  regions:   {use: region_average}
  people:    {use: average}
  group:     {use: one_sample_t, tests: all}
  contrasts: {use: contrast, from: people}
  ageing:    {use: linear_regression, predictors: [age, group], where: {contrast: crossover, chromophore: hbo}}
  kinds:
    use: k_means
    from: people
    features: {across: [region, condition, chromophore]}
    standardize: false
    clusters: 2
    reference: group
