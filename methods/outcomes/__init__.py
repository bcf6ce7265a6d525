"""What is predicted: classes, a time to an event, or a value; and how well it was."""
