"""What was posted over HTTP, on its way to the warehouse."""
