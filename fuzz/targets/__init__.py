"""A target has `seeds()`, `mutate(data, mutator)` and `check(data, folder)`, and needs no atheris.

`check` raises at a fault. It may write in `folder`.
"""
