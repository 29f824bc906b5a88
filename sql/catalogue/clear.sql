DELETE FROM listings WHERE list_contains($files::INTEGER[], file)
