"""Times three ordinary pyopencl.array programs, with and without PyOpenCL's memory pool.

Nothing here knows of Weft. Run it as: weft run -- python examples/arrays.py
Each result is checked against NumPy running the same function.
"""

import argparse
import resource
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools
from pyopencl import clmath

# An array of NumPy's or of PyOpenCL's, or the module that has `exp`, `log`, `sqrt` and `fabs`.
Array = Any
Maths = Any
Program = Callable[[Maths, Array, Array, Array], list[Array]]
F = np.float32


def normal_cdf(maths: Maths, x: Array) -> Array:
    """Abramowitz and Stegun's formula 26.2.17, with the sign of x taken by division."""
    size = maths.fabs(x) + F(1e-20)
    k = F(1) / (F(1) + F(0.2316419) * size)
    series = k * F(1.330274429)
    for term in (-1.821255978, 1.781477937, -0.356563782, 0.319381530):
        series = k * (series + F(term))
    tail = F(0.3989422804) * maths.exp(F(-0.5) * x * x) * series
    return F(0.5) + x / size * (F(0.5) - tail)


def black_scholes(maths: Maths, price: Array, strike: Array, years: Array) -> list[Array]:
    """The prices of European calls and puts."""
    rate, volatility = F(0.02), F(0.3)
    spread = volatility * maths.sqrt(years)
    d1 = (maths.log(price / strike) + (rate + F(0.5) * volatility**2) * years) / spread
    discounted = strike * maths.exp(-rate * years)
    call = price * normal_cdf(maths, d1) - discounted * normal_cdf(maths, d1 - spread)
    return [call, call - price + discounted]


def adam(maths: Maths, weights: Array, gradient: Array, moments: Array) -> list[Array]:
    """One step of the Adam optimiser, from equal first and second moments."""
    first = F(0.9) * moments + F(0.1) * gradient
    second = F(0.999) * moments + F(0.001) * gradient * gradient
    step = F(0.001) * (first / F(0.1)) / (maths.sqrt(second / F(0.001)) + F(1e-8))
    return [weights - step, first, second]


def conjugate_gradient(maths: Maths, right: Array, diagonal: Array, _: Array) -> list[Array]:
    """Ten iterations on a tridiagonal system."""

    def dot(a: Array, b: Array) -> np.float32:
        return F(np.dot(a.astype(np.float64), b) if maths is np else cla.dot(a, b).get())

    def times(vector: Array) -> Array:
        product = (diagonal + F(2)) * vector
        for own, beside in ((product[1:], vector[:-1]), (product[:-1], vector[1:])):
            own -= beside
        return product

    solution, residual, direction = right * F(0), right, right
    norm = dot(residual, residual)
    for _iteration in range(10):
        product = times(direction)
        step = norm / dot(direction, product)
        solution = solution + step * direction
        residual = residual - step * product
        norm, before = dot(residual, residual), norm
        direction = residual + norm / before * direction
    return [solution]


def measure(
    queue: cl.CommandQueue, program: Program, inputs: list[Array], pooled: bool, seconds: float
) -> float:
    """The median time of the second half of the runs, of which there are at least six."""
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue)) if pooled else None
    arrays = [cla.to_device(queue, each, allocator=pool) for each in inputs]
    times: list[float] = []
    while len(times) < 6 or sum(times[1:]) < seconds:
        results = []
        start = time.perf_counter()
        results = program(clmath, *arrays)
        queue.finish()
        times.append(time.perf_counter() - start)
    for got, expected in zip(results, program(np, *inputs), strict=True):
        np.testing.assert_allclose(got.get(), expected, rtol=1e-3, atol=1e-3)
    return statistics.median(times[len(times) // 2 :])


def main() -> None:
    """Prints a line for each program."""
    programs: list[Program] = [black_scholes, adam, conjugate_gradient]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only the programs with these names")
    parser.add_argument("--elements", type=int, default=1 << 23)
    parser.add_argument("--seconds", type=float, default=3.0, help="for each measurement")
    options = parser.parse_args()
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    print(f"{queue.device.platform.name}: {queue.device.name}, {options.elements} floats")
    random = np.random.default_rng(1)
    inputs = [random.random(options.elements, dtype=F) + F(0.5) for _ in range(3)]
    for program in programs:
        if not options.names or program.__name__ in options.names:
            plain, pooled = (
                1000 * measure(queue, program, inputs, each, options.seconds)
                for each in (False, True)
            )
            print(f"{program.__name__:20}{plain:10.2f} ms{pooled:10.2f} ms with the pool")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")


if __name__ == "__main__":
    main()
