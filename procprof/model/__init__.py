"""Plain immutable data. Imports nothing else of procprof."""
