"""Makes a plan of a `Profile`, for one host and one command line."""
