"""Claim a shard, keep its lease, compute, commit."""
