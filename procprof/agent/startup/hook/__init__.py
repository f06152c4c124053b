"""The one directory that `procprof exec` puts on PYTHONPATH."""
