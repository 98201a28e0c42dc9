"""The write path: from input records to committed rows and segments."""
