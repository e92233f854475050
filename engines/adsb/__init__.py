"""Aircraft from 1090 MHz signal."""
