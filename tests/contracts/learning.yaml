analysis: learning
steps:
  map:       {use: embed, from: study.cohort, method: isomap, features: [x1, x2, x3], neighbours: 15}
  kinds:     {use: k_means, features: [component_1, component_2], clusters: 3, reference: site}
  scores:    {use: linear_regression, from: map, value: score, predictors: [component_1, component_2]}
  size:      {use: intrinsic_dimension, from: study.cohort, features: [x1, x2, x3], neighbours: 8}
  shared:    {use: canonical_correlation, from: study.cohort, features: [x1, x2, x3], second_features: [age, score]}
  codes:     {use: autoencoder, from: study.cohort, where: {group: control}, features: [x1, x2, x3], layers: [4, 2], epochs: 5}
  tuned:
    {use: classify, from: study.cohort, where: {group: patient}, value: site, features: [x1, x2, x3],
     model: network, encoder: codes.model, epochs: 5, permutations: 0}
  sites:
    {use: classify, from: study.cohort, where: {group: control}, value: site, features: [x1, x2, x3],
     preprocess: [{use: select_features, keep: 3}, pca], model: svm, folds: 3, permutations: 3}
  elsewhere: {use: apply_model, from: study.cohort, where: {group: patient}, model: sites.model, value: site, features: [x1, x2, x3]}
  loads:     {use: embed, from: study.repeated, value: score, features: {across: [load]}}
  best:
    {use: select_model, from: study.cohort, value: site, features: [x1, x2, x3],
     model: [lda], preprocess: [none, [select_features, pca]], keep: 3, folds: 2, inner_folds: 2}
  law:       {use: symbolic_regression, from: study.cohort, value: score, predictors: [age, x1], population: 30, generations: 2}
