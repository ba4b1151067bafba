"""Users' own test results: reading them, and what they say."""
