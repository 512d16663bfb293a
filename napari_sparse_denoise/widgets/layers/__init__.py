"""Reading what a task needs from layers, and adding the layers that it makes."""
