"""Turn a job into ledger rows, publish ready shards fairly, recover lost ones."""
