"""Readers of recordings and tables. They know no RDF."""
