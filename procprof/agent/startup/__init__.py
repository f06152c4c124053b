"""What `procprof exec` loads into every Python process that its command starts."""
