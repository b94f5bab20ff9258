"""From a failed run to where it went wrong inside the model."""
