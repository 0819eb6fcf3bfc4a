# Model-labelled from the dataset's own texts and events. Its authors have not checked it.
study: ds004830
bids: ds004830
task: spatial attention
