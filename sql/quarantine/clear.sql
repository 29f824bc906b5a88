DELETE FROM quarantine WHERE list_contains($files::INTEGER[], file)
