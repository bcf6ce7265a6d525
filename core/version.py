"""The version that a job's identity includes."""

# Raise this with any change to a result or a plan. Stored results are then never served for the
# new code, and workers decline shards that were planned for another version.
NUMERICS_VERSION = 3
