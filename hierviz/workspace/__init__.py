"""What is kept on disk, and the job queue."""
