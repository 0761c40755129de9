"""Spreads heat through a block that is cut into slabs, one for each device.

Nothing here knows of Weft or of the network. Run it as one of:

    weft run --devices remote --remote ssh://one,ssh://two -- python examples/stencil.py
    weft run --slurm -- python examples/stencil.py

A step of a slab leaves its two outer planes in buffers of their own, which the neighbours' next
steps take as arguments. Those buffers are all that moves, and they go from server to server.
The result is checked against the whole block on the first device.
"""

import argparse
import sys
import time

import numpy as np
import numpy.typing as npt
import pyopencl as cl

SOURCE = """
// Devices of different makes then round alike.
#pragma OPENCL FP_CONTRACT OFF

// A buffer that is given as an INPUT stays current wherever else it is.
#define INPUT global const float *restrict
#define OUTPUT global float *restrict

#define SIDE get_global_size(0)
#define AREA (SIDE * SIDE)
#define PLACE (get_global_id(1) * SIDE + get_global_id(0))

void store(float heat, OUTPUT slab, OUTPUT first, OUTPUT last) {
    size_t z = get_global_id(2);
    slab[z * AREA + PLACE] = heat;
    if (z == 0) first[PLACE] = heat;
    if (z == get_global_size(2) - 1) last[PLACE] = heat;
}

kernel void start(uint first_plane, OUTPUT slab, OUTPUT first, OUTPUT last) {
    uint cell = (first_plane + get_global_id(2)) * AREA + PLACE;
    store(cell * 2654435761u >> 24, slab, first, last);
}

// All around the block it is cold.
kernel void advance(INPUT old, INPUT below, INPUT above, OUTPUT slab, OUTPUT first, OUTPUT last) {
    size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2), at = z * AREA + PLACE;
    float around = (x > 0 ? old[at - 1] : 0) + (x + 1 < SIDE ? old[at + 1] : 0)
        + (y > 0 ? old[at - SIDE] : 0) + (y + 1 < SIDE ? old[at + SIDE] : 0)
        + (z > 0 ? old[at - AREA] : below[PLACE])
        + (z + 1 < get_global_size(2) ? old[at + AREA] : above[PLACE]);
    store(0.25f * old[at] + 0.125f * around, slab, first, last);
}

// One number for each plane, which every bit of it affects.
kernel void digest(INPUT slab, uint area, global ulong *digests) {
    ulong sum = 0;
    for (uint place = 0; place < area; place++)
        sum = sum * 1000003 + as_uint(slab[get_global_id(0) * area + place]);
    digests[get_global_id(0)] = sum;
}
"""


class Slab:
    """Some planes of the block, on one device."""

    def __init__(self, context: cl.Context, device: cl.Device, side: int, planes: range) -> None:
        def buffer(depth: int) -> cl.Buffer:
            return cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * side * side * depth)

        self.queue = cl.CommandQueue(context, device)
        self.planes = planes
        self.shape = (side, side, len(planes))
        # The slab, its first plane and its last plane: now, and for the next step.
        self.now, self.next = ([buffer(len(planes)), buffer(1), buffer(1)] for _ in range(2))
        self.cold = buffer(1)
        cl.enqueue_fill_buffer(self.queue, self.cold, np.zeros(1, np.float32), 0, self.cold.size)

    def digests(self, kernel: cl.Kernel) -> npt.NDArray[np.uint64]:
        """Waits for the slab, and gives a number for each plane."""
        result = np.empty(len(self.planes), np.uint64)
        buffer = cl.Buffer(self.queue.context, cl.mem_flags.WRITE_ONLY, result.nbytes)
        area = np.uint32(self.shape[0] * self.shape[1])
        kernel(self.queue, result.shape, None, self.now[0], area, buffer)
        cl.enqueue_copy(self.queue, result, buffer)
        return result


def simulate(devices: list[cl.Device], side: int, depth: int, steps: int) -> npt.NDArray[np.uint64]:
    """Runs the simulation on some devices, says how long it took, and gives its digests."""
    context = cl.Context(devices)
    program = cl.Program(context, SOURCE).build()
    start, advance, digest = (cl.Kernel(program, name) for name in ("start", "advance", "digest"))
    cuts = [depth * index // len(devices) for index in range(len(devices) + 1)]
    slabs = [Slab(context, it, side, range(*cuts[n : n + 2])) for n, it in enumerate(devices)]
    began = time.perf_counter()
    events = [start(it.queue, it.shape, None, np.uint32(it.planes[0]), *it.now) for it in slabs]
    for _ in range(steps):
        before, events = events, []
        for index, slab in enumerate(slabs):
            below = slabs[index - 1].now[2] if index > 0 else slab.cold
            above = slabs[index + 1].now[1] if index + 1 < len(slabs) else slab.cold
            # The neighbours have then written their planes, and have done with this slab's.
            waits = before[max(index - 1, 0) : index + 2]
            arguments = (slab.now[0], below, above, *slab.next)
            events.append(advance(slab.queue, slab.shape, None, *arguments, wait_for=waits))
            slab.queue.flush()
        for slab in slabs:
            slab.now, slab.next = slab.next, slab.now
    result = np.concatenate([slab.digests(digest) for slab in slabs])
    print(f"on {len(devices)}: {time.perf_counter() - began:.2f} s")
    return result


def main() -> None:
    """Compares all the devices with the first."""
    parser = argparse.ArgumentParser(description="Spreads heat through a block, on all devices.")
    parser.add_argument("--side", type=int, default=256, help="cells along the edge of a plane")
    parser.add_argument("--depth", type=int, default=64, help="planes in the block")
    parser.add_argument("--steps", type=int, default=400)
    options = parser.parse_args()
    devices = cl.get_platforms()[0].get_devices()
    if options.side < 1 or options.depth < len(devices) or options.steps < 0:
        parser.error(f"each of the {len(devices)} devices needs a plane, and that a cell")
    for device in devices:
        print(f"device: {device.name}")
    size = (options.side, options.depth, options.steps)
    split, whole = simulate(devices, *size), simulate(devices[:1], *size)
    print(f"edge data: {2 * (len(devices) - 1) * 4 * options.side**2 * options.steps} bytes")
    if not np.array_equal(split, whole):
        sys.exit(f"planes {np.flatnonzero(split != whole)} differ from the single device's")
    print("the same result as on a single device")


if __name__ == "__main__":
    main()
