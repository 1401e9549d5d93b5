"""The one bridge from core jobs to Qt signals."""
