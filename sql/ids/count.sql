SELECT count(*) FROM ids WHERE side = $side
