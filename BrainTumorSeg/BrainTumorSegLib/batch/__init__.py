"""Many cases at once: finding them, sharing them out among workers, and summing up the results."""
