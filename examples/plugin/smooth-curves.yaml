# kr run smooth-curves.yaml --study STUDY --plugin fir.ttl
analysis: smooth-curves
steps:
  density: {use: optical_density}
  hb:      {use: beer_lambert}
  smooth:  {use: fir_low_pass, high_hz: 0.3}
  curves:  {use: block_average}
  people:  {use: average}
