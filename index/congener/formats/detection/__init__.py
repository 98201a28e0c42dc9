"""Detection of a table's dialect, header, structure column and id column."""
