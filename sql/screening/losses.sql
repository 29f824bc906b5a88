SELECT file, source_state FROM losses
