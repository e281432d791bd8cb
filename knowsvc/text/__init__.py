"""Reading plain text: its words, its sentences and its markup."""
