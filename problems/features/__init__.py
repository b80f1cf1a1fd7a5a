"""Feature maps: for every loss at once, for one loss, soft ones, and those without labels."""
