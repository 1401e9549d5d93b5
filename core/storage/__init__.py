"""Everything that Clozelab keeps on disk."""
