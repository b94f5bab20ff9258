"""Reading log text: words, sentences, values and encodings. Every pattern runs in linear time."""
