"""A source and a selection become a view."""
