"""What is measured beside the profile: tasks, resources and Dask's fine performance metrics."""
