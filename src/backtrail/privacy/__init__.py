"""Finding secrets and personal data, and keeping them out of what is shown."""

from backtrail.privacy.masking import MASK, SECRET_MASK, Masker, Redaction, check_redaction
from backtrail.privacy.sensitive import Level, Sensitive, find_sensitive, is_secret_name

__all__ = [
    "MASK",
    "SECRET_MASK",
    "Level",
    "Masker",
    "Redaction",
    "Sensitive",
    "check_redaction",
    "find_sensitive",
    "is_secret_name",
]
