SELECT reading, lineage FROM readings
