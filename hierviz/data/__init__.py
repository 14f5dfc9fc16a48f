"""Images, tables and chest X-rays, loaded and split."""
