"""Finds causes by intervening: ablation and patching."""
