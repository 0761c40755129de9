/* Weft's OpenCL extensions. Entry points come from clGetExtensionFunctionAddressForPlatform.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef OPENCL_CL_EXT_WEFT_H_
#define OPENCL_CL_EXT_WEFT_H_

#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

/* cl_weft_host_call: a running kernel calls the host. See docs/host-calls.md. */

#define cl_weft_host_call 1

/* The type of a value, or of an array's elements, and the member of `as` that holds a value. */
typedef cl_uint cl_host_type_weft;
#define CL_HOST_VOID_WEFT 0
#define CL_HOST_CHAR_WEFT 1     /* i */
#define CL_HOST_UCHAR_WEFT 2    /* u */
#define CL_HOST_SHORT_WEFT 3    /* i */
#define CL_HOST_USHORT_WEFT 4   /* u */
#define CL_HOST_INT_WEFT 5      /* i */
#define CL_HOST_UINT_WEFT 6     /* u */
#define CL_HOST_LONG_WEFT 7     /* i */
#define CL_HOST_ULONG_WEFT 8    /* u */
#define CL_HOST_FLOAT_WEFT 9    /* f */
#define CL_HOST_DOUBLE_WEFT 10  /* d */
#define CL_HOST_ADDRESS_WEFT 11 /* u: a device's address, which the host must not follow */
#define CL_HOST_STRING_WEFT 12  /* string */

/* An argument or a result. Strings and arrays are copies that last until the function returns. */
typedef struct cl_host_value_weft {
    cl_host_type_weft type;
    cl_ulong length; /* an array's elements, a string's bytes before its zero, or else 1 */
    union {
        cl_long i;
        cl_ulong u;
        cl_float f;
        cl_double d;
        const char *string;
        void *array;
    } as;
} cl_host_value_weft;

/* Sets result->as and returns CL_SUCCESS. Any other value fails the kernel's event. It may run on
 * any thread, and on several at once. */
typedef cl_int(CL_CALLBACK *cl_host_function_weft)(const cl_host_value_weft *arguments,
                                                   cl_uint count, cl_host_value_weft *result,
                                                   void *user_data);

/* Lets the programs that are built afterwards call `name`. A signature looks like
 * "long(string path, out float data[n], int n)". */
typedef cl_int(CL_API_CALL *clRegisterHostFunctionWEFT_fn)(cl_context context, const char *name,
                                                           const char *signature,
                                                           cl_host_function_weft function,
                                                           void *user_data);

/* A service's id: its number, and the newest version that the host has or the kernel wants. */
#define CL_HOST_SERVICE_WEFT(number, version) ((cl_uint)(version) << 16 | (cl_ushort)(number))

/* Serves weft_host_call with a function of the signature "int(uint id, inout ulong words[8])". */
typedef cl_int(CL_API_CALL *clRegisterHostServiceWEFT_fn)(cl_context context, cl_uint service,
                                                          cl_host_function_weft function,
                                                          void *user_data);

/* Lets kernels use a duplicate of an open file descriptor, under the number put in *file. */
typedef cl_int(CL_API_CALL *clGrantHostFileWEFT_fn)(cl_context context, int descriptor,
                                                    cl_int *file);

/* Takes a granted file back. */
typedef cl_int(CL_API_CALL *clRevokeHostFileWEFT_fn)(cl_context context, cl_int file);

#ifdef __cplusplus
}
#endif

#endif
