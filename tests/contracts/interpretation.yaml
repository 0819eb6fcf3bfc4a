analysis: interpretation
steps:
  density: {use: optical_density}
  hb:      {use: beer_lambert}
  scalp:   {use: scalp_signal}
  curves:  {use: block_average}
