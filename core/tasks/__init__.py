"""One file for each thing that a model can be trained to do."""
