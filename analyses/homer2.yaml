analysis: homer2
title: Each participant's block average, as Homer2 computes it.
steps:
  density:  {use: optical_density}
  filtered: {use: band_pass, design: homer, low_hz: 0.01, high_hz: 0.3}
  hb:       {use: beer_lambert, ppf: 6, extinction: wray}
  curves:   {use: block_average, start_s: -2, end_s: 20, short_mm: 0, overlap: ignore, short_channels: none}
  people:   {use: average, weights: n}
