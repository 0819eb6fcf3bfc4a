analysis: processing
steps:
  near:      {use: distance}
  bright:    {use: signal_to_noise}
  steady:    {use: coefficient_of_variation}
  cut:       {use: crop, start_s: 20}
  density:   {use: optical_density}
  coupled:   {use: windowed_coupling, min_peak_power: 0.05}
  pulsing:   {use: peak_power}
  still:     {use: reject_trials}
  levelled:  {use: spline, threshold: 2.2}
  despiked:  {use: wavelet}
  shared:    {use: targeted_pca, threshold: 2.2}
  slower:    {use: resample, rate_hz: 2}
  hb:        {use: beer_lambert, ppf: age, extinction: cope}
  listed:    {use: beer_lambert, from: slower, ppf: [6, 5]}
  mapped:    {use: beer_lambert, from: slower, ppf: {760: 6, 850: 5}}
  cortex:    {use: short_channel_regression}
  opposed:   {use: cbsi}
  flat:      {use: detrend}
  smooth:    {use: low_pass}
  quick:     {use: high_pass}
  trials:    {use: trial_features, measures: [mean, latency]}
  typical:   {use: average}
  betas:     {use: glm, from: hb, noise: ar, hrf: fir, short_channels: pca, drift: polynomial, modulators: amplitude}
  features:  {use: response_features, from: betas.curves, measures: [peak, area]}
