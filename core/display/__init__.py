"""Results as people read them: names, tables of groups, and tables for a notebook."""
