"""Find biomarker panels in omics data and tell the truth about them."""
