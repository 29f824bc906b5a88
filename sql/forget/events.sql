SELECT serial FROM events WHERE list_contains($users::INTEGER[], "user")
