# Model-labelled from the dataset's own texts and events. Its authors have not checked it.
study: fresh-audio
bids: fresh-audio
task: auditory task
