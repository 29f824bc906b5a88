UPDATE files SET refused = 'The file was refused. The reason named a user who is now forgotten.'
WHERE list_contains($files::INTEGER[], file)
