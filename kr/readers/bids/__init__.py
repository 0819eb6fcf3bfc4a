"""The files of a BIDS folder that describe a dataset, its tables and its recordings."""
