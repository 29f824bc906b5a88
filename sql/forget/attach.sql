ATTACH $path AS rewritten
