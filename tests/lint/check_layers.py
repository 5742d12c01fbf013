#!/usr/bin/python3
"""Checks that calls go one way: the order of the layers, and no circle between folders or files.

Usage: check_layers.py OBJECT_DIR, from the top of the tree.

A file depends on another when it includes it, or when its object uses a symbol that the other's
object defines. A folder may call into its subfolders through a table, but then they alone include.
"""
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Callable, Dict, Iterator, List, Optional, Set, Tuple

# From top to bottom. A folder may use those of its own line and of the lines below it.
LAYERS = [
    ["bot/cli"],
    ["bot/daemon"],
    ["bot/scheduler", "bot/sync", "bot/web"],
    ["bot/report", "bot/commands"],
    ["bot/store", "bot/forge"],
    ["bot/planner"],
    ["bot/triage", "bot/config"],
    ["bot/model", "bot/util"],
    ["runner"],
    ["parsers"],
]
ROOTS = ["bot", "runner", "parsers", "include"]
INCLUDE = re.compile(r'^\s*#\s*include\s+"([^"]+)"', re.M)

# For each user, what it uses and one reason why.
Graph = Dict[str, Dict[str, str]]


def sources() -> List[Path]:
    return sorted(path for root in ROOTS for path in Path(root).rglob("*.[ch]"))


def include_graph() -> Graph:
    graph: Graph = defaultdict(dict)
    for path in sources():
        for name in INCLUDE.findall(path.read_text(errors="replace")):
            for target in (path.parent / name, Path(name), Path("include") / name):
                if target.is_file():
                    graph[str(path)][os.path.normpath(target)] = f"includes {name}"
                    break
    return graph


def symbol_graph(objects: Path) -> Graph:
    by_object = {str(objects / path.with_suffix(".o")): str(path)
                 for path in sources() if path.suffix == ".c"}
    built = [name for name in by_object if os.path.exists(name)]
    if not built:
        sys.exit(f"{objects} has no objects: build first")
    listing = subprocess.check_output(["nm", "-A", "-P", "-g", *built], universal_newlines=True)
    defined: Dict[str, str] = {}
    used: List[Tuple[str, str]] = []
    for line in listing.splitlines():
        name, symbol, kind = line.split()[:3]
        if kind == "U":
            used.append((by_object[name.rstrip(":")], symbol))
        else:
            defined[symbol] = by_object[name.rstrip(":")]
    graph: Graph = defaultdict(dict)
    for user, symbol in used:
        if symbol in defined:
            graph[user].setdefault(defined[symbol], f"uses {symbol}")
    return graph


def layer_of(path: str) -> Optional[int]:
    for number, folders in enumerate(LAYERS):
        if any(re.match(re.escape(folder) + r"[/.]", path) for folder in folders):
            return number
    return None


def layer_faults(graph: Graph) -> Iterator[str]:
    for user, uses in sorted(graph.items()):
        for target, reason in sorted(uses.items()):
            upper, lower = layer_of(user), layer_of(target)
            # The headers of include/ are those of runner and parsers.
            if user.startswith("include/") and target.startswith("bot/"):
                yield f"{user} {reason}, which is in a higher layer"
            elif upper is not None and lower is not None and lower < upper:
                yield f"{user} {reason}, but {target} is in a higher layer"


def merged(graph: Graph, name_of: Callable[[str, str], Tuple[str, str]]) -> Graph:
    """The graph between groups of files. name_of names the groups at both ends of an edge."""
    groups: Graph = defaultdict(dict)
    for user, uses in sorted(graph.items()):
        for target, reason in sorted(uses.items()):
            start, end = name_of(user, target)
            if start != end:
                groups[start].setdefault(end, f"{user} {reason}")
    return groups


def files(user: str, target: str) -> Tuple[str, str]:
    return user, target


def own_folders(user: str, target: str) -> Tuple[str, str]:
    return f"{Path(user).parent}/", f"{Path(target).parent}/"


def sibling_folders(user: str, target: str) -> Tuple[str, str]:
    """The two folders, side by side, that hold them; the same name twice where there are none."""
    for start, end in zip(reversed(Path(user).parents), reversed(Path(target).parents)):
        if start != end:
            return f"{start}/", f"{end}/"
    return "", ""


def shortest_circle(graph: Graph, start: str) -> List[str]:
    paths, seen = [[start]], {start}
    for path in paths:
        for target in graph.get(path[-1], {}):
            if target == start:
                return path
            if target not in seen:
                seen.add(target)
                paths.append(path + [target])
    return []


def circle_faults(graph: Graph) -> Iterator[str]:
    told: Set[str] = set()
    for start in sorted(graph):
        circle = [] if start in told else shortest_circle(graph, start)
        told.update(circle)
        steps = list(zip(circle, circle[1:] + circle[:1]))
        if steps:
            reasons = "".join(f"\n    {graph[user][target]}" for user, target in steps)
            yield f"a circle: {' > '.join(circle + [start])}{reasons}"


def faults(objects: Path) -> Iterator[str]:
    includes = include_graph()
    graph = symbol_graph(objects)
    for user, uses in includes.items():
        graph[user].update(uses)
    for path in sources():
        if path.parts[0] != "include" and layer_of(str(path)) is None:
            yield f"{path} is in no layer: add its folder to LAYERS in {sys.argv[0]}"
    yield from layer_faults(graph)
    yield from circle_faults(merged(includes, own_folders))
    yield from circle_faults(merged(graph, sibling_folders))
    yield from circle_faults(merged(graph, files))


if __name__ == "__main__":
    found = list(dict.fromkeys(faults(Path(sys.argv[1]))))
    print("".join(f"{fault}\n" for fault in found), end="")
    sys.exit(1 if found else 0)
