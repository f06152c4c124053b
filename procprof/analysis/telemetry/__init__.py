"""Put what the agents measured on one clock, and add it up."""
