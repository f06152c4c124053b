"""Build a capture that is safe to post, from the fields of another that are known to be."""
