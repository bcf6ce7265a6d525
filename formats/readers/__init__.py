"""A file a format. Each gives a `Matrix`, with the kind of measurement where it knows it."""
