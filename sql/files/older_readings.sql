SELECT reading FROM readings WHERE lineage = $lineage AND reader < $reader
