"""What the pages without a script share: their frame, their styles, and safe templates."""
