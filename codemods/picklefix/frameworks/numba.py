"""Numba, checked against 0.68.1. It takes only real functions, and pickles them with their code."""

from picklefix.frameworks.schema import Call, Effect, Framework, members

_COMPILERS = members("numba", "jit njit vectorize guvectorize")

TABLE = Framework(
    packages="numba",
    compilers=_COMPILERS,
    calls=(Call(f"{_COMPILERS} numba.jit() numba.njit()", Effect.INSPECTS),),
)
