"""The SQL store: ledger, studies and result tables. Knows no analysis."""
