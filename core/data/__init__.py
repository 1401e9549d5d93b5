"""Reading the user's files as people really save them."""
