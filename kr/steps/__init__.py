"""One function for each step of the catalogue. They only compute: defaults and bounds are in the ontology."""
