"""Finding what is wrong in labelled data, and correcting it."""
