"""Reading the files that people bring, and writing results safely."""
