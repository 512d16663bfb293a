"""Image files and simulated images."""
