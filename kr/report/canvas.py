"""The look that all figures share."""

from typing import Any

STYLE: dict[str, Any] = {"svg.fonttype": "none", "text.parse_math": False}
