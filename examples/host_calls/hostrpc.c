/* What AMD's hostrpc offers besides the services: Fortran's print helpers, its pointer assignment,
 * and the demonstration in which the host multiplies two of the device's arrays.
 *
 *     cc -Iinclude examples/host_calls/hostrpc.c -l:libOpenCL.so.1 -o hostrpc
 *     weft run -- ./hostrpc
 */

#include "common.h"

static const char *SOURCE =
    "#include <hostrpc.h>\n"
    "int vector_product_zeros(int n, global int *a, global int *b, global int *product);\n"
    "ulong ftn_assign(void *, void *, global void *, void *, global void *);\n"
    "\n"
    "kernel void demonstrate(global int *a, global int *b, global int *product, int n) {\n"
    "    int zeros = vector_product_zeros(n, a, b, product);\n"
    "    f90print(\"The host has multiplied the arrays.\");\n"
    "    f90printi(\"Zeros:\", &zeros);\n"
    "    f90printi(\"Last product:\", &product[n - 1]);\n"
    "\n"
    "    global int *pointer = 0;\n"
    "    pointer = (global int *)ftn_assign(&pointer, 0, product + 1, 0, 0);\n"
    "    f90printi(\"Through the pointer:\", pointer);\n"
    "}\n";

static cl_int CL_CALLBACK product_zeros(const cl_host_value_weft *arguments, cl_uint count,
                                        cl_host_value_weft *result, void *data) {
    (void)count, (void)data;
    const cl_int *a = arguments[1].as.array, *b = arguments[2].as.array;
    cl_int *product = arguments[3].as.array;
    for (cl_long i = 0; i < arguments[0].as.i; i++) {
        product[i] = a[i] * b[i];
        result->as.i += product[i] == 0;
    }
    return CL_SUCCESS;
}

/* The addresses are those of a pointer, its descriptor, a target, its descriptor and a section.
 * A Fortran runtime would be called here. A scalar pointer just takes its target's address. */
static cl_int CL_CALLBACK assign(const cl_host_value_weft *arguments, cl_uint count,
                                 cl_host_value_weft *result, void *data) {
    (void)count, (void)data;
    int is_scalar = arguments[1].as.u == 0 && arguments[3].as.u == 0 && arguments[4].as.u == 0;
    result->as.u = arguments[2].as.u;
    return is_scalar ? CL_SUCCESS : CL_INVALID_VALUE;
}

int main(void) {
    Session s = open_first_device();
    clRegisterHostFunctionWEFT_fn add = WEFT(s, clRegisterHostFunctionWEFT);
    check(add(s.context, "vector_product_zeros",
              "int(int n, in int a[n], in int b[n], out int product[n])", product_zeros, NULL),
          "register the product");
    check(add(s.context, "ftn_assign", "ulong(address, address, address, address, address)", assign,
              NULL),
          "register the assignment");

    enum { N = 1000 };
    cl_int a[N], b[N], n = N;
    for (int i = 0; i < N; i++) a[i] = i % 4, b[i] = i + 6;
    cl_kernel kernel = build(s, SOURCE, "demonstrate");
    buffer_argument(s, kernel, 0, a, sizeof a);
    buffer_argument(s, kernel, 1, b, sizeof b);
    buffer_argument(s, kernel, 2, a, sizeof a);
    check(clSetKernelArg(kernel, 3, sizeof n, &n), "set an argument");
    size_t one = 1;
    check(clEnqueueNDRangeKernel(s.queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL), "launch");
    check(clFinish(s.queue), "finish");
}
