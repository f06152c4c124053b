"""Jobs with a known cause, sized to work for 3 to 5 s on two cores."""
