"""The scripts that make the manual's measured figures."""
