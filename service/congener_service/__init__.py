"""The doors to Congener: the HTTP service, its web page and the command line."""
