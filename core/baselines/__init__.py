"""Cheap ways to do a task, which a fine-tuned model has to beat."""
