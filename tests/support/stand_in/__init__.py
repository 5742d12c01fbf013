"""The inside of the stand-in for GitHub. Tests use support.github."""
