"""Measures how time and memory grow: `python -m benchmarks.speed.scaling [SHAPE ...]`.

Each shape is generated at one size and at ten times that, and rewritten in a fresh process.
Start-up and imports are left out, since they would hide the growth.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

Files = dict[str, str]

HEADER = "import pickle\n\nfrom torch import nn\n\n\n"
RUN = """
import resource, sys, time
import picklefix, picklefix.engine, picklefix.transforms.apply
def peak():
    per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / per_megabyte
before, start = peak(), time.process_time()
report = picklefix.fix_paths(".", dry_run=True)
assert report.fixed and not report.errors and not report.findings, report
print(time.process_time() - start, peak() - before, len(report.fixed))
"""


def model(name: str, base: str, *lines: str) -> str:
    body = "".join(f"        {line}\n" for line in ("super().__init__()", *lines))
    return f"class {name}({base}):\n    def __init__(self, scale):\n{body}\n\n"


def store(number: int) -> str:
    return f"self.step{number} = lambda x: x * scale + {number}"


def many_files(size: int) -> Files:
    return {f"model{n}.py": HEADER + model(f"Net{n}", "nn.Module", store(n)) for n in range(size)}


def findings_in_one_function(size: int) -> Files:
    return {"model.py": HEADER + model("Net", "nn.Module", *map(store, range(size)))}


def findings_in_many_classes(size: int) -> Files:
    classes = (model(f"Net{n}", "nn.Module", store(n)) for n in range(size))
    return {"model.py": HEADER + "".join(classes)}


def one_name_in_many_classes(size: int) -> Files:
    call = "    def forward(self, x):\n        return self.step0(x)\n\n\n"
    classes = (model(f"Net{n}", "nn.Module", store(0)) + call for n in range(size))
    return {"model.py": HEADER + "".join(classes)}


def chain_of_calls(size: int) -> Files:
    links = "".join(f"def pass{n}(f):\n    return pass{n + 1}(f)\n\n\n" for n in range(size))
    end = f"def pass{size}(f):\n    return pickle.dumps(f)\n\n\n"
    return {"chain.py": HEADER + links + end + "def save(k):\n    return pass0(lambda: k)\n"}


def chain_of_bases(size: int) -> Files:
    bases = ["nn.Module", *(f"Net{n}" for n in range(size - 1))]
    classes = (model(f"Net{n}", base, store(n)) for n, base in enumerate(bases))
    return {"model.py": HEADER + "".join(classes)}


def stored_modules(size: int) -> Files:
    stores = (f"self.m{n} = math" for n in range(size))
    return {"model.py": "import math\n" + HEADER + model("Net", "nn.Module", *stores)}


def chain_of_local_functions(size: int) -> Files:
    first = ["def step0(x):", "    return x * scale"]
    links = (
        line for n in range(size) for line in (f"def step{n + 1}(x):", f"    return step{n}(x)")
    )
    return {"model.py": HEADER + model("Net", "nn.Module", *first, *links, f"self.f = step{size}")}


def star_imports(size: int) -> Files:
    def text(number: int) -> str:
        stars = "".join(f"from part{n} import *\n" for n in range(max(number - 3, 0), number))
        return stars + HEADER + model(f"Net{number}", "nn.Module", store(number))

    return {f"part{number}.py": text(number) for number in range(size)}


def methods_with_factories(size: int) -> Files:
    method = "    def reset{0}(self):\n        self.counts{0} = defaultdict(lambda: {0})\n\n"
    methods = "".join(map(method.format, range(size)))
    header = "from collections import defaultdict\n" + HEADER
    return {"model.py": header + model("Net", "nn.Module") + methods}


def views_of_one_dict(size: int) -> Files:
    views = (f"self.names{n} = table.keys()" for n in range(size))
    return {"model.py": HEADER + model("Net", "nn.Module", "table = {'a': scale}", *views)}


SHAPES: dict[str, tuple[Callable[[int], Files], int]] = {
    "files": (many_files, 200),
    "findings in one function": (findings_in_one_function, 200),
    "findings in one file": (findings_in_many_classes, 200),
    "classes with one field": (one_name_in_many_classes, 200),
    "chain of calls": (chain_of_calls, 200),
    "chain of base classes": (chain_of_bases, 100),
    "stored modules": (stored_modules, 10),
    "chain of local functions": (chain_of_local_functions, 6),
    "star imports": (star_imports, 30),
    "methods with factories": (methods_with_factories, 100),
    "views of one dict": (views_of_one_dict, 100),
}


def measure(files: Files) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        output = subprocess.check_output([sys.executable, "-c", RUN], cwd=folder, text=True)
    seconds, megabytes, _ = map(float, output.split())
    return seconds, megabytes


def main() -> None:
    for label, (generate, size) in SHAPES.items():
        if sys.argv[1:] and label not in sys.argv[1:]:
            continue
        (small, small_memory), (large, large_memory) = (
            measure(generate(n)) for n in (size, size * 10)
        )
        print(
            f"{label:26}{size:4} -> {size * 10:4}: {small:5.2f} -> {large:5.2f} s "
            f"(x{large / small:.1f}), {small_memory:3.0f} -> {large_memory:3.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
