"""Ridge regressions on a sparse matrix: of columns on each other, and of rows on factors."""
