"""A chat request and its draft answer, as the other layers read them."""
