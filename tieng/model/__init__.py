"""The model folder, the hub, and the frame geometry."""
