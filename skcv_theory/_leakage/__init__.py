"""May a statement be made on these rows? `gate.judge` decides, and the rest looks for causes."""
