"""`suggest`: which clips to label, the table and the page for it, and taking the labels in."""
