"""The values that every step passes on, and array tools."""
