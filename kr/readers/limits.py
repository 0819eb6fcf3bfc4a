"""The largest files that kr reads. Each limit is far above any real study."""

from kr.errors import Refusal

MAX_SAMPLES = 2_000_000_000  # in one array of a recording: 16 GB
MAX_COLUMNS = 1_000_000
MAX_HEADER_VALUES = 50_000_000  # in any other array
MAX_TEXT_BYTES = 4_000_000_000
MAX_FIF_BYTES = 2**31  # the most that the format can address
MAX_TABLE_BYTES = 500_000_000
MAX_TABLE_CELLS = 50_000_000


def check_limit(limit: int, amount: int, what: str) -> None:
    """Refuse a file that claims more than `limit` of `what`, before any memory is taken for it."""
    if amount > limit:
        raise Refusal(f"It claims {amount:,} {what}, and kr's limit is {limit:,}.")
