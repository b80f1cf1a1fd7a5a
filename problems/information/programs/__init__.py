"""The information programs, each with its forms and its certificate."""
