"""One case's measurements as HTML, PDF, JSON and CSV."""
