analysis: models
steps:
  density:  {use: optical_density}
  hb:       {use: beer_lambert}
  curves:   {use: block_average}
  shapes:
    use: hierarchical_clustering
    unit_of_analysis: channel
    per: [condition]
    features: {across: [time]}
    standardize: false
    clusters: 2
    resamples: 3
  betas:    {use: glm, from: hb, noise: ar}
  pooled:   {use: meta_analysis, where: {session: a}}
  odds:     {use: logistic_regression, from: study.cohort, value: responder, predictors: [age, group]}
  mixed:    {use: mixed_model, from: study.repeated, value: score, predictors: [load, group]}
  ridged:   {use: ridge, from: study.cohort, value: score, predictors: [age, x1, x2], penalty: 0.5}
  sparse:   {use: lasso, from: study.cohort, value: score, predictors: [age, x1, site], folds: 3}
  net:      {use: elastic_net, from: study.repeated, value: score, predictors: [load, group], folds: 3}
  curved:   {use: bayesian_regression, from: study.cohort, value: score, predictors: [age, group], degree: 2}
  tree:     {use: hierarchical_clustering, from: study.cohort, features: [x1, x2, x3], reference: site, resamples: 3}
  mixture:  {use: gaussian_mixture, from: study.cohort, features: [x1, x2, x3], clusters: 3, starts: 2, resamples: 3}
  classes:  {use: autoclass, from: study.cohort, features: [x1, x2, site], max_clusters: 4, resamples: 3}
