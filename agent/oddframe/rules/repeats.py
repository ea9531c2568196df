"""What counts as a repeated frame, for calibration and for the `frozen` rule alike."""

# A stuck capture card often cycles through its few buffers instead of holding one.
_LONGEST_LOOP = 8


def is_repeat(digest: int, recent: list[int]) -> bool:
    """Whether the picture is one of the last few distinct ones, which `recent` keeps."""
    if digest in recent:
        return True
    recent.append(digest)
    del recent[:-_LONGEST_LOOP]
    return False
