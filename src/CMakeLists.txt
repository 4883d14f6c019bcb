# Each folder may use only those above it.
