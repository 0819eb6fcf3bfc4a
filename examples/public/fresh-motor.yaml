# Model-labelled from the dataset's own texts and events. Its authors have not checked it.
study: fresh-motor
bids: fresh-motor
task: motor task
