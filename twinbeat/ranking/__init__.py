"""The one ranking stage: every list, from any model and for any interface, is made here."""
