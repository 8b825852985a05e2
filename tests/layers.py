"""Fails on any include that goes against the order of folders in docs/architecture.md."""

import re
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent

# Where each module's includes are looked for. No module sees the private sources of another.
ENGINE = ["engine/include", "engine"]
SEARCH_PATHS = {
    "engine/c": ["engine/c/include", "engine/c/src", *ENGINE],
    "engine/node": ["engine/c/include"],
    "engine": ["engine/src", *ENGINE],
    "http": ["http/include", "http/src", "http", *ENGINE],
    "tools/bridge": ["tools/bridge", "tools/src", "http/include", "http", *ENGINE],
    "tools": ["tools/src", "http/include", *ENGINE],
}


def declared_order():
    """The folders in the first column of the page's tables, lowest layer first."""
    page = (PROJECT / "docs/architecture.md").read_text()
    cells = re.findall(r"^\| (`(?:engine|http|tools)/[^|]*)\|", page, re.MULTILINE)
    return [folder for cell in cells for folder in re.findall(r"`([^`]+)`", cell)]


def layer_of(file, order):
    """A source file's folder. All that is under include/ or engine/c counts as one."""
    folder = re.sub(r"(/include|^engine/c)/.*", r"\1", file.parent.as_posix())
    return order.index(folder) if folder in order else None


def find_header(name, file):
    roots = next(roots for module, roots in SEARCH_PATHS.items() if file.is_relative_to(module))
    found = (Path(root, name) for root in roots if ".." not in name and not name.startswith("src/"))
    return next((header for header in found if (PROJECT / header).is_file()), None)


def faults_in(file, order):
    layer = layer_of(file, order)
    if layer is None:
        yield f"{file}: docs/architecture.md does not list its folder"
        return
    text = (PROJECT / file).read_text()
    for opening, name in re.findall(r'^\s*#\s*include (["<])([^">]+)', text, re.MULTILINE):
        header = find_header(name, file)
        if header is None:
            if opening == '"' or any(PROJECT.glob(f"*/*/{name}")):
                yield f"{file}: {name} is not among the headers that its module may use"
        elif (layer_of(header, order) or 0) > layer:
            yield f"{file}: {header} is in a higher layer"


def main():
    order = declared_order()
    files = [
        path.relative_to(PROJECT)
        for module in ("engine", "http", "tools")
        for path in sorted((PROJECT / module).rglob("*"))
        if path.suffix in (".cpp", ".hpp", ".h") and "node_modules" not in path.parts
    ]
    faults = [fault for file in files for fault in faults_in(file, order)]
    print(*faults, f"{len(files)} files in {len(order)} layers, {len(faults)} faults", sep="\n")
    return 1 if faults or not files else 0


sys.exit(main())
