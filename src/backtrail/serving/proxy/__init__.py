"""A proxy for OpenAI's APIs, which holds back each answer until it has passed."""
