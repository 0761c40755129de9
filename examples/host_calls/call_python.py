"""A PyOpenCL kernel that calls a Python function.

The kernel looks for primes, and asks Python about the numbers that survive its trial divisions.
Run it as: weft run -- python examples/host_calls/call_python.py
"""

import ctypes
import traceback
from collections.abc import Callable

import numpy as np
import pyopencl as cl
import pyopencl._cl

SOURCE = """
int is_prime(ulong n);

kernel void search(global uchar *found, ulong first) {
    ulong n = first + get_global_id(0);
    for (uint divisor = 2; divisor < 1000; divisor++)
        if (n % divisor == 0) return;
    found[get_global_id(0)] = is_prime(n);
}
"""


class Value(ctypes.Structure):
    """A cl_host_value_weft that holds an integer."""

    _fields_ = [("type", ctypes.c_uint32), ("length", ctypes.c_uint64), ("i", ctypes.c_int64)]


Pointer = ctypes.c_void_p
Values = ctypes.POINTER(Value)
HostFunction = ctypes.CFUNCTYPE(ctypes.c_int32, Values, ctypes.c_uint32, Values, Pointer)
Register = ctypes.CFUNCTYPE(
    ctypes.c_int32, Pointer, ctypes.c_char_p, ctypes.c_char_p, HostFunction, Pointer
)

# C keeps only the addresses of these.
REGISTERED: list[object] = []


def register(context: cl.Context, signature: str, function: Callable[..., int]) -> None:
    """Lets the context's kernels call a function of integers."""

    def handler(
        arguments: "ctypes._Pointer[Value]", count: int, result: "ctypes._Pointer[Value]", _: int
    ) -> int:
        try:
            result[0].i = function(*(argument.i for argument in arguments[:count]))
        except Exception:
            traceback.print_exc()
            return -1
        return 0

    # PyOpenCL's extension module is linked to the loader that it uses.
    find = ctypes.CDLL(pyopencl._cl.__file__).clGetExtensionFunctionAddressForPlatform
    find.restype, find.argtypes = Pointer, [Pointer, ctypes.c_char_p]
    address = find(context.devices[0].platform.int_ptr, b"clRegisterHostFunctionWEFT")
    if not address:
        raise SystemExit("this platform lacks cl_weft_host_call; start this with `weft run`")
    REGISTERED.append(callback := HostFunction(handler))
    name = function.__name__
    if Register(address)(context.int_ptr, name.encode(), signature.encode(), callback, None):
        raise ValueError(f"cannot register {name} as {signature}")


def is_prime(n: int) -> int:
    """Miller and Rabin's test, which these bases make exact for odd numbers of 64 bits."""
    twos = ((n - 1) & (1 - n)).bit_length() - 1
    odd = (n - 1) >> twos
    return all(
        pow(base, odd, n) == 1 or any(pow(base, odd << step, n) == n - 1 for step in range(twos))
        for base in (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37)
    )


def main() -> None:
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    register(context, "int(ulong n)", is_prime)
    search = cl.Kernel(cl.Program(context, SOURCE).build(), "search")

    found = np.zeros(200, np.uint8)
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=found)
    search(queue, found.shape, None, buffer, np.uint64(10**18))
    cl.enqueue_copy(queue, found, buffer)
    print("Primes: 10^18 +", *np.flatnonzero(found))


if __name__ == "__main__":
    main()
