"""The back ends. Each takes some standard forms, and yields points."""
