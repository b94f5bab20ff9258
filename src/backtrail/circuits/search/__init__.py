"""Finding a circuit: screen, refine, confirm, and then measure on unseen prompts."""
