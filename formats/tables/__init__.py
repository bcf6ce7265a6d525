"""Text and workbooks to cells, and cells to numbers."""
