"""The ontology as the engine sees it: graphs, shapes, the step catalogue and entailment."""
