"""Events, the catalogue, histories, visits and eligibility, as arrays of positions."""
