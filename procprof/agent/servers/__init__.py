"""The agent's side of a capture on Dask's scheduler, workers and nannies.

The attributes of distributed's servers that it relies on are listed in docs/architecture.md.
"""
