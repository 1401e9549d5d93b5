"""Unlabelled text of any size, for pre-training and for training tokenizers."""
