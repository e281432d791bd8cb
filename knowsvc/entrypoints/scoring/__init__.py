"""Give each reply in a file of logs its verdict."""
