"""Sizes far above real use. What exceeds them is refused before memory is taken for it."""

from event_transfer.errors import InputError

_MOST = {
    "bytes": 2**32,  # of a recording's file, packed or not
    "events": 2**28,
    "values": 2**28,  # in the frames of one sample
}


def check_limit(amount: int, unit: str) -> None:
    if amount > _MOST[unit]:
        raise InputError(f"{amount:,} {unit} are more than the {_MOST[unit]:,} of one sample")
