analysis: group
steps:
  density: {use: optical_density}
  coupled: {use: scalp_coupling, threshold: 0.5}
  steady:  {use: tddr}
  hb:      {use: beer_lambert, ppf: 6}
  betas:   {use: glm, noise: ar, short_channels: mean}
  group:   {use: one_sample_t}
