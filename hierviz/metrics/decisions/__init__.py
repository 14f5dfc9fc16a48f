"""Better answers with no retraining: costs, calibration, min-risk and backing off."""
