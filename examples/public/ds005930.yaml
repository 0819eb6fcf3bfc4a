# Model-labelled from the dataset's own texts and events. Its authors have not checked it.
study: ds005930
bids: ds005930
design: block
