# Simulated hyperscanning. Each parent and child solve puzzles together, and then side by side alone. The task raises
# HbO everywhere in both. Only while they work together does the child's S1_D1 share a signal with the parent's S2_D2.
#
#   python simulate.py
#   kr run hyperscanning --study study.yaml
#   kr report
study: parent-child
title: Simulated parent-child hyperscanning
goal: Find where a parent and a child are coupled while they cooperate.
recordings: "data/{dyad}_{participant}.snirf"
conditions:
  together: {marker: together}
  alone: {marker: alone}
hypotheses:
  cooperation:
    claim: While they cooperate, a child is more coherent with their own parent than with another.
    where: {channel: S1_D1, channel_2: S2_D2, condition: together, chromophore: hbo}
    expect: positive
  mere_presence:
    claim: While they work alone, a child is more coherent with their own parent than with another.
    where: {channel: S1_D1, channel_2: S2_D2, condition: alone, chromophore: hbo}
    expect: positive
