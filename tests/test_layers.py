"""The core's imports point down its layers, and form no circle between files."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "crates/prwb/src"
LAYERS = [
    *["error", "thresholds", "numeric", "options", "exec", "data", "transport", "subspace"],
    *["maps", "distance", "barycenter", "atlas", "infer", "cluster", "simple", "worker"],
]
FILES = {
    tuple(part for part in path.relative_to(SOURCE).with_suffix("").parts if part != "mod"): re.sub(
        r"//.*", "", path.read_text("utf-8").split("#[cfg(test)]\nmod tests {")[0]
    )
    for path in SOURCE.rglob("*.rs")
    if path.stem not in ("tests", "loopback")
}
FILES[()] = FILES.pop(("lib",))


def paths(text, start):
    """Each path that begins as `start` does, with one for every name between braces."""
    for head, names in re.findall(rf"{start}((?:\w+::)+)(\{{[^}}]*\}}|\w+)", text):
        yield from ((*head.split("::")[:-1], name) for name in re.findall(r"(\w+)[^,]*", names))


def home(path):
    """The file that defines an item, through any re-exports."""
    module = max(FILES.keys() & {path[:length] for length in range(len(path) + 1)}, key=len)
    for exported in paths(FILES[module], r"pub(?:\(\w+\))? use "):
        if path[len(module) :][:1] == exported[-1:]:
            return home(module + exported)
    return module


def imports(module):
    for first, *rest in paths(FILES[module], r"(?<!\$)\b(?=crate::|super::)"):
        if (target := home((*(module[:-1] if first == "super" else ()), *rest))) != module:
            yield target


GRAPH = {module: set(imports(module)) for module in FILES if module}


def test_imports_point_down_the_layers():
    assert ("numeric", "matrix") in GRAPH["data", "cloud"]
    upward = [
        (module, target)
        for module, targets in GRAPH.items()
        for target in targets
        if LAYERS.index(target[0]) > LAYERS.index(module[0])
    ]
    assert upward == []


def test_no_files_import_each_other_in_a_circle():
    TopologicalSorter(GRAPH).prepare()  # Raises CycleError, which names the files.
