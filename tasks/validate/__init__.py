"""How well pipelines classify samples that they have not seen."""
