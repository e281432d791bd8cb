"""From two passes to a verdict. No HTTP, SQL or torch."""
