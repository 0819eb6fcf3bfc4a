"""Runs as files for others: RDF exports, crates and BIDS derivatives, and the checks on what comes in."""
