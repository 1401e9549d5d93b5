"""Distillation (Hinton et al. 2015): a small student learns a trained teacher's answers."""
