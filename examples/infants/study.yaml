# Simulated infants. Faces raise HbO over the temporal channels, but only in the trials that an infant watched; `looking`
# is the share of a trial for which it did. baby04 hardly looked, baby09 stopped after three trials, and baby13's cap was loose.
#
#   python simulate.py
#   kr run activation --study study.yaml
#   kr report
study: infants
title: Simulated infants who watch faces and toys
goal: Find where infants respond to faces.
recordings: "data/{participant}.snirf"
conditions:
  faces: {marker: faces}
  toys: {marker: toys}
regions:
  temporal: {channels: [S1_D1, S2_D2, S3_D3]}
  frontal: {channels: [S4_D4, S5_D5, S6_D6]}
exclude:
  - {where: {looking: {below: 0.6}}, reason: The infant looked for less than 60% of the trial.}
hypotheses:
  temporal_faces:
    claim: Faces raise HbO over the temporal cortex.
    where: {region: temporal, condition: faces, chromophore: hbo}
    expect: positive
  frontal_faces:
    claim: Faces raise HbO over the frontal cortex.
    where: {region: frontal, condition: faces, chromophore: hbo}
    expect: positive
