analysis: quality
title: How good is each channel? Every measure sees all channels; print one with `kr results STEP.quality`.
steps:
  noise:     {use: signal_to_noise}
  variation: {use: coefficient_of_variation, from: study}
  density:   {use: optical_density, from: study}
  coupled:   {use: scalp_coupling}
  windowed:  {use: windowed_coupling, from: density}
  pulse:     {use: peak_power, from: density}
  trials:    {use: reject_trials, from: coupled}
  kept:      {use: inclusion}
