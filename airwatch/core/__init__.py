"""What every layer shares: messages, time, geometry and rings."""
