"""What a running process uses, and caps on what it may."""
import os
import time
from pathlib import Path


def memory_mib(pid, field="VmRSS"):
    """field is from /proc/PID/status: VmHWM is the peak, and RssAnon leaves out mapped files."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields[field].split()[0]) / 1024


def cpu_seconds(pid):
    """Of all its threads, without its children."""
    return time.clock_gettime(~pid << 3 | 2)  # what clock_getcpuclockid(3) gives on Linux


def size_setting(name, default):
    """A soak test's size, which SOAK_NAME in the environment changes."""
    return int(os.environ.get(f"SOAK_{name}", default))


def cap(site, mib=128, seconds=10):
    """From now on each process of the site dies past that much writable memory or CPU time.

    Address space is left alone, since malloc reserves much that it never uses. Threads' stacks
    count in full, so they are pinned to the usual size.
    """
    wrapper = site.path / "capped"
    wrapper.write_text(f"#!/bin/sh\nexec prlimit --data={mib << 20} --stack={8 << 20} --core=0 "
                       f"--cpu={seconds} '{site.program}' \"$@\"\n")
    wrapper.chmod(0o755)
    site.program = wrapper
    return site
