"""What the tests of an upgrade share."""


def contains(whole, part):
    """Later versions may add fields, and must keep those that there were."""
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part
