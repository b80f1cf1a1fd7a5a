"""Maps for one loss: hard groups, the bottleneck and reconstruction."""
