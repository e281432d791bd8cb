"""Reading English by its words."""
