"""How much the formats hold."""

MAX_BYTES = 5 * 1024 * 1024
MAX_ITEMS = 1_000
MAX_UNITS = 10_000
MAX_LEDGER_TEXT = 4_096
