"""Study and analysis files: YAML as a syntax for RDF."""
