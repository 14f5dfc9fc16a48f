"""What is kept about models: runs, imports, their predictions and maps, and studies."""
