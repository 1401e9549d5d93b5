"""From bytes to rows, whatever the task."""
