"""Makes a `Profile` of the files, with every check that needs no host."""
