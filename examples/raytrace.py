"""Ray-traces a scene with PyOpenCL and writes it as a PNG.

Nothing here knows of Weft. Run it as: weft run -- python examples/raytrace.py picture.png
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pyopencl as cl
from PIL import Image

SAMPLES = 32

# Each row is a centre and a radius, then a colour and how much the surface mirrors.
SPHERES = [
    [0.0, 1.0, 0.0, 1.0, 0.92, 0.92, 0.95, 1.0],
    [-2.1, 0.7, 0.5, 0.7, 0.85, 0.15, 0.12, 0.1],
    [2.0, 0.8, 0.3, 0.8, 0.95, 0.7, 0.25, 0.85],
    [-0.9, 0.35, -1.6, 0.35, 0.12, 0.35, 0.85, 0.1],
    [0.8, 0.3, -1.8, 0.3, 0.15, 0.65, 0.3, 0.1],
    [-3.6, 1.2, 4.0, 1.2, 0.6, 0.75, 0.9, 0.9],
]


def main() -> None:
    parser = argparse.ArgumentParser(description="Ray-traces a scene with OpenCL.")
    parser.add_argument("picture", type=Path, help="the PNG file to write")
    parser.add_argument("--width", type=int, default=1280, help="in pixels, from 16 to 8192")
    options = parser.parse_args()
    if not 16 <= options.width <= 8192:
        parser.error("the width must be from 16 to 8192")
    width, height = options.width, options.width * 9 // 16

    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    print(f"Device:  {queue.device.name} ({queue.device.platform.name})")

    start = time.perf_counter()
    source = Path(__file__).with_suffix(".cl").read_text(encoding="utf-8")
    render = cl.Kernel(cl.Program(context, source).build(), "render")
    built = time.perf_counter()

    pixels = np.empty((height, width, 4), np.uint8)
    output = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, pixels.nbytes)
    copied = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    spheres = cl.Buffer(context, copied, hostbuf=np.array(SPHERES, np.float32))
    render(queue, (width, height), None, output, spheres, np.int32(len(SPHERES)), np.int32(SAMPLES))
    cl.enqueue_copy(queue, pixels, output)
    seconds = time.perf_counter() - built

    Image.fromarray(pixels).save(options.picture, "PNG")
    print(f"Built in {built - start:.2f} s")
    print(f"Traced   {width * height * SAMPLES / 1e6:.1f} million light paths in {seconds:.2f} s")
    print(f"Picture: {options.picture} ({width} x {height})")


if __name__ == "__main__":
    main()
