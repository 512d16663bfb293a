"""Image files and sample data."""
