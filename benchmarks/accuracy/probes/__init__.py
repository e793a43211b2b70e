"""Objects of released packages that cannot be pickled."""

from benchmarks.accuracy.probes import closures, harder
from benchmarks.accuracy.probes.recipe import Probes

PROBES = {
    probes.package: probes
    for module in (closures, harder)
    for probes in vars(module).values()
    if isinstance(probes, Probes)
}
