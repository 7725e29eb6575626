"""Which uncertain parameters a result depends on."""
