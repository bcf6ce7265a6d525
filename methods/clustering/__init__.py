"""Groups of samples, found without their outcome."""
