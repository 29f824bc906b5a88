"""Reading events and catalogues from where users keep them."""
