# Simulated rest, in which only S1_D1 and S4_D4 share a cortical signal. All channels share the scalp's.
#
#   python simulate.py
#   kr run connectivity --study study.yaml
#   kr report
study: resting-state
title: A simulated network at rest
goal: Find which channels are coupled at rest.
recordings: "data/{participant}.snirf"
hypotheses:
  homologous:
    claim: The two ends of the probe are more strongly coupled than the typical pair.
    where: {channel: S1_D1, channel_2: S4_D4, chromophore: hbo}
    expect: positive
  neighbours:
    claim: Two neighbouring channels are more strongly coupled than the typical pair.
    where: {channel: S2_D2, channel_2: S3_D3, chromophore: hbo}
    expect: positive
