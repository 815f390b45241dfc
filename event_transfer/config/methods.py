"""The settings that each method changes."""

from typing import Any

# Where a method differs from `kt`. Each is a setting, so that it can be ablated.
METHOD_SETTINGS: dict[str, dict[str, Any]] = {
    "finetune": {"sliding": "switch", "schedule": "twice"},
    "tmkt": {"sliding": "time-mix"},
    "ckd": {"distill": "ckd"},
    "shared": {
        "camera": True,
        "shared_head": True,
        "event_statistics": True,
        "gates": "off",
        "sliding": "never",
    },
}
