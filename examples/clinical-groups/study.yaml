# Simulated patients and controls. The patients are older, and responses fall with age, so they look weaker everywhere.
# At the same age, only their frontal response to the hard task is weaker, by 0.5 µM.
#
#   python simulate.py
#   kr run hypotheses --study study.yaml
#   kr report
study: clinical-groups
title: Simulated patients and controls
goal: Find where patients respond less than controls of their age.
recordings: "data/{group}/{participant}.snirf"
participants: data/participants.tsv
factors:
  group: {varies: between, role: observed, levels: [control, patient]}
  load: {varies: within, role: manipulated, levels: [easy, hard], randomised: yes}
  age: {role: nuisance, scale: ratio}
  sex: {role: nuisance, levels: [female, male]}
conditions:
  easy: {factors: {load: easy}}
  hard: {factors: {load: hard}}
regions:
  frontal: {channels: [S1_D1]}
  temporal: {channels: [S2_D2]}
hypotheses:
  effort:
    claim: The hard task raises the frontal response more than the easy one.
    where: {region: frontal, chromophore: hbo}
    factor: load
    levels: [hard, easy]
    expect: positive
  deficit:
    claim: Patients' frontal response to the hard task is weaker.
    where: {region: frontal, load: hard, chromophore: hbo}
    factor: group
    levels: [patient, control]
    expect: negative
  temporal:
    claim: Patients' temporal response is weaker.
    where: {region: temporal, chromophore: hbo}
    factor: group
    levels: [patient, control]
    expect: negative
