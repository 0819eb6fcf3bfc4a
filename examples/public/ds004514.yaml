# Model-labelled from the dataset's own texts and events. Its authors have not checked it.
study: ds004514
bids: ds004514
task: [silent naming, mental imagery]
