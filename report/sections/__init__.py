"""What the report says of each analysis: its figures, its tables and its methods."""
