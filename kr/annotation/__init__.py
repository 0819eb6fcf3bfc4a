"""From a study file and its data to a checked description in RDF."""
