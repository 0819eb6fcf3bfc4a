"""`kr serve`: a read-only site and SPARQL endpoint over one store."""
