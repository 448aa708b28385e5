"""The exact search over step functions, on arrays."""
