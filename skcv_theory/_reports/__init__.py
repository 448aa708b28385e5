"""What every result shares: JSON, frames, text and HTML."""
