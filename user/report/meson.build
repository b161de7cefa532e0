# Adds to `sources` and `libraries`.
