"""Times to an event: Cox models, Kaplan–Meier curves and measures of prediction."""
