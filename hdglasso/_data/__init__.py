"""From the caller's tables to the sample covariance S and its penalties."""
