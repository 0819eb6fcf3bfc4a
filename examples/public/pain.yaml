# Model-labelled from the dataset's own texts and events. Its authors have not checked it.
study: pain
bids: pain
task: [pain stimulation, exercise]
