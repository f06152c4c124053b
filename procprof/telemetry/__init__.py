"""Tasks, resources and metrics, on one clock."""
