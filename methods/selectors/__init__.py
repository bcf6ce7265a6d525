"""Ways to choose a panel from training samples."""
