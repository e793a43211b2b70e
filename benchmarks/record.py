"""Records the reports and diffs of a corpus, so that a change can show what it changed.

python benchmarks/record.py before/
python benchmarks/record.py after/ [--no-screens] [--reports-only] [PIN_OR_FOLDER ...]
diff -r before/ after/
"""

import argparse
import os
import time
from pathlib import Path

from corpus import install

from picklefix import engine
from picklefix.model.findings import Report
from picklefix.sources import patches

PINS = """
    accelerate==1.16.0 botorch==0.18.1 celery==5.7.0 darts==0.48.1 fastai==2.8.12 kornia==0.10.0
    lightning==2.6.6 mmengine==0.10.7 scrapy==2.19.0 skorch==1.4.0 tianshou==2.1.0
    torch-geometric==2.8.1 trl==1.20.0 transformers==4.46.3 torch==2.13.0
"""


def lines(report: Report, folder: Path) -> list[str]:
    found = []
    for finding in report.findings:
        place, fix = finding.location, finding.fix
        remedy = (
            f"{fix.description} {fix.risk and 'UNSAFE: ' + fix.risk}" if fix else finding.advice
        )
        where = f"{os.path.relpath(place.path, folder)}:{place.line}:{place.column}"
        found.append(f"{where} {finding.rule} {finding.evidence} | {finding.message} | {remedy}")
        found += [
            f"    {s.location.path.name}:{s.location.line} {s.message}" for s in finding.trail
        ]
    return found + [f"{error.path.name}: {error.message}" for error in report.errors]


def record(source: str, out: Path, *, screen: bool, reports_only: bool) -> None:
    folder = Path(source).resolve() if os.path.isdir(source) else install(source)
    name, start = Path(source).name.partition("==")[0], time.process_time()
    workspace = engine.Workspace(screen=screen)
    report = engine.run([folder], {"all": True, "jobs": 1}, workspace=workspace)
    (out / f"{name}.txt").write_text(
        "".join(f"{line}\n" for line in lines(report, folder)), "utf-8"
    )
    if not reports_only:
        workspace = engine.Workspace(screen=screen)
        rewrites = engine.run([folder], {"jobs": 1}, rewrite=True, workspace=workspace).rewrites
        (out / f"{name}.diff").write_bytes(patches.render(rewrites, folder))
    seconds = time.process_time() - start
    print(f"{name:18}{len(report.findings):6} findings{seconds:7.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Record the reports and diffs of a corpus.")
    parser.add_argument("out", type=Path)
    parser.add_argument("sources", nargs="*", default=PINS.split(), help="pins or folders")
    parser.add_argument("--no-screens", action="store_true", help="parse every file whole")
    parser.add_argument("--reports-only", action="store_true", help="record no diffs")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    for source in options.sources:
        record(
            source, options.out, screen=not options.no_screens, reports_only=options.reports_only
        )


if __name__ == "__main__":
    main()
