UPDATE files SET dropped = true WHERE list_contains($files::INTEGER[], file)
