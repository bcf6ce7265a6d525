"""From measured values to the scaled matrix that selectors and models see."""
