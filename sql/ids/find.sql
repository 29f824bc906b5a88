SELECT id, position FROM ids SEMI JOIN wanted USING (id) WHERE side = $side
