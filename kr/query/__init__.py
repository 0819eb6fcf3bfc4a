"""SPARQL over a store: its scopes, its index, saved questions, and other servers."""
