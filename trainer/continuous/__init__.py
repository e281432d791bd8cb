"""Train whenever enough new labels have come in, and take back a promotion that live traffic does not bear out."""
