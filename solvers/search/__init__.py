"""What the searches share: seeding, exchanges, and branch and bound."""
