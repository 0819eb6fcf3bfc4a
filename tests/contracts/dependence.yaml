analysis: dependence
steps:
  density:  {use: optical_density}
  hb:       {use: beer_lambert}
  edges:    {use: connectivity, surrogates: 19}
  people:   {use: average, value: excess}
  group:    {use: one_sample_t}
  leads:    {use: granger, from: hb}
  spread:   {use: entropy, from: study.cohort, value: score}
  apart:    {use: kl_divergence, from: study.cohort, value: site, factor: group, levels: [patient, control]}
  network:  {use: graphical_model, from: study.cohort, features: [x1, x2, x3]}
  rewired:  {use: differential_association, from: study.cohort, features: [x1, x2, x3], factor: group, levels: [patient, control]}
  cause:    {use: causal_effect, from: study.cohort, treatment: group, value: score}
