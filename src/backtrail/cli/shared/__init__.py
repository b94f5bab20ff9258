"""What the commands share: options, output, and the look of their help."""
