"""Models and records as they are saved, in every format that was released."""
