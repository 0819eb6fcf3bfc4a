# The public finger-tapping set of Robert Luke, Eric Larson and Alexandre Gramfort (CC0): five people, in BIDS.
#
#   git clone https://github.com/rob-luke/BIDS-NIRS-Tapping
#   kr run activation --study study.yaml --data BIDS-NIRS-Tapping
#
# The description follows its metadata as published at doi:10.82901/nemar.nm000175. It has not been run on the signals.
study: finger-tapping
title: fNIRS finger tapping
goal: Find how the motor cortex responds to tapping with either hand.
bids: .
design: block
task: finger tapping
factors:
  hand_tapping: {varies: within, role: manipulated, levels: [left, right]}
conditions:
  left: {marker: Tapping/Left, factors: {hand_tapping: left}}
  right: {marker: Tapping/Right, factors: {hand_tapping: right}}
  control: {marker: Control}
  start_and_end: {marker: "15.0", role: nuisance}
regions:
  left_motor:
    channels: [S1_D1, S1_D2, S1_D3, S2_D1, S2_D3, S2_D4, S3_D2, S3_D3, S4_D3, S4_D4]
    anatomy: left sensorimotor cortex
  right_motor:
    channels: [S5_D5, S5_D6, S5_D7, S6_D5, S6_D7, S6_D8, S7_D6, S7_D7, S8_D7, S8_D8]
    anatomy: right sensorimotor cortex
contrasts:
  crossover: {hand_tapping: {right: 1, left: -1}, region: {left_motor: 1, right_motor: -1}}
hypotheses:
  right_hand:
    claim: Right-hand tapping raises HbO over the left motor cortex.
    where: {region: left_motor, condition: right, chromophore: hbo}
    expect: positive
  left_hand:
    claim: Left-hand tapping raises HbO over the right motor cortex.
    where: {region: right_motor, condition: left, chromophore: hbo}
    expect: positive
