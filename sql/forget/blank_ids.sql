UPDATE ids SET id = NULL WHERE side = 'user' AND list_contains($users::INTEGER[], position)
