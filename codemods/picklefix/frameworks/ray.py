"""Ray, checked against 2.61.0. It ships tasks, actors and their arguments with cloudpickle."""

from picklefix.frameworks.schema import Call, Effect, Framework

TABLE = Framework(
    packages="ray",
    aliases={"ray.cloudpickle": "cloudpickle"},
    calls=(Call("ray.*"), Call("ray.put *.remote *.map_batches", Effect.BY_VALUE)),
)
