# Model-labelled from the dataset's own texts and events. Its authors have not checked it.
study: driving
bids: driving
task: driving
