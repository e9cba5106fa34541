"""Files: the saved format, and the readers and writers of other formats."""
