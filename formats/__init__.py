"""Files to tables, and stored maps. Internal: import from lecam.learn."""
