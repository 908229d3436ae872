"""Files and raw bytes to samples."""
