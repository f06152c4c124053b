"""A capture on disk or in a zip, and the other sources that are read like one."""
