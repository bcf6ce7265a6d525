"""Users' files in, one validated study out."""
