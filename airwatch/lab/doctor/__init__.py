"""`airwatch doctor`: from what is plugged in to go or no-go."""
