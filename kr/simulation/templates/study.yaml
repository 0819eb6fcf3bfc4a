study: demo
title: Simulated finger tapping
goal: Show what kr does, on simulated data whose truth is known.
recordings: "{participant}.snirf"
participants: participants.tsv
factors:
  side: {varies: within, role: manipulated, levels: [left, right]}
  group: {varies: between, role: observed, levels: [control, patient]}
conditions:
  left: {marker: "1", factors: {side: left}}
  right: {marker: "2", factors: {side: right}}
regions:
  left_motor: {channels: [S1_D1, S2_D2, S3_D3, S4_D4], anatomy: primary motor cortex}
  right_motor: {channels: [S5_D5, S6_D6, S7_D7, S8_D8], anatomy: primary motor cortex}
contrasts:
  right_minus_left: {condition: {right: 1, left: -1}}
  crossover: {side: {right: 1, left: -1}, region: {left_motor: 1, right_motor: -1}}
hypotheses:
  rise:
    claim: Right-hand tapping raises HbO over the left motor cortex.
    where: {region: left_motor, condition: right, chromophore: hbo}
    expect: positive
