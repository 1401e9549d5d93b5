"""Training a pre-trained model for one task, or for several."""
