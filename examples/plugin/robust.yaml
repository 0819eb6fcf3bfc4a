# kr run robust.yaml --study STUDY --plugin my_steps.py
analysis: robust
steps:
  density: {use: optical_density}
  hb:      {use: beer_lambert}
  betas:   {use: glm}
  regions: {use: region_average}
  people:  {use: average}
  groups:  {use: trimmed_t, factor: group, levels: [patient, control], trim: 0.2, tests: all}
