"""The model of a profile, and its algebra: functions, pairs and stacks, measures, merging."""
