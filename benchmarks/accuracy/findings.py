"""How much does a default `check` report on large packages that mostly pickle well?"""

import re
from collections import Counter
from pathlib import Path

from benchmarks.accuracy.copies import Copy, Package, picklefix

PACKAGES = (Package("timm==1.0.11", "timm"), Package("transformers==4.46.3", "transformers"))


def measure(package: Package, scratch: Path) -> Counter[str]:
    Copy.of_source(package, scratch)
    report = picklefix("check", "--output-format", "concise", str(scratch / package.source))
    findings = re.findall(rf"{package.source}[/\\]\S+:\d+:\d+: \w+", report)
    for finding in findings:
        print(f"  {finding}")
    return Counter(findings=len(findings))
