"""What `procprof` exports. The commands are thin layers over it."""
