# Model-labelled from the dataset's own texts and events. Its authors have not checked it.
study: automaticity
bids: automaticity
source: https://doi.org/10.34973/vesb-mh30
design: block
tasks:
  fingerauto: {paradigm: finger tapping}
  fingernonauto: {paradigm: finger tapping}
  fingerautodual: {paradigm: [finger tapping, dual task]}
  fingernonautodual: {paradigm: [finger tapping, dual task]}
  footauto: {paradigm: foot stepping}
  footnonauto: {paradigm: foot stepping}
  footautodual: {paradigm: [foot stepping, dual task]}
  footnonautodual: {paradigm: [foot stepping, dual task]}
variables:
  handedness: {about: handedness, codes: {9: right, 10: right}}   # scores from -10 (left) to 10 (right)
