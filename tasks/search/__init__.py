"""The genetic search for a panel, validated by repeating it inside outer folds."""
