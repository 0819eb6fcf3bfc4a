# Model-labelled from the dataset's own texts and events. Its authors have not checked it.
study: on006377
bids: on006377
tasks:
  001RestingLH: {paradigm: rest}
  002RestingRH: {paradigm: rest}
  003RestingLH: {paradigm: rest}
  004RestingRH: {paradigm: rest}
  009BallLH: {paradigm: ball squeezing}
  010BallRH: {paradigm: ball squeezing}
