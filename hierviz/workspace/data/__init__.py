"""What is kept about data sets: their samples and splits, corrections, uploads and regions."""
