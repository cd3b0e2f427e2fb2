migration:
  # Commit a new number, and the migration runs once.
  target: 2
