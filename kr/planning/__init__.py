"""From RDF to a checked plan. Nothing here writes, or reads anything but RDF."""
