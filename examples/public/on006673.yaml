# Model-labelled from the dataset's own texts and events. Its authors have not checked it.
study: on006673
bids: on006673
tasks:
  BS: {paradigm: ball squeezing}
  RS: {paradigm: rest}
