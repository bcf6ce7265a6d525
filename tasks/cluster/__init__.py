"""How the samples group when their labels are not used."""
