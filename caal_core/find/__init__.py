"""The search for one class, and its rankers."""
