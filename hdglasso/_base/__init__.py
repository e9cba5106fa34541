"""What every layer uses: errors, checks, progress, threads, memory and sparse matrices."""
