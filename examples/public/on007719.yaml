# Model-labelled from the dataset's own texts and events. Its authors have not checked it.
study: on007719
bids: on007719
design: resting
