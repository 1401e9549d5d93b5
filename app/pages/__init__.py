"""One folder for each page. Pages never import each other."""
