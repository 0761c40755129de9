// Changes to what clang defines. Every program starts with this.

#pragma clang system_header

// OpenCL C 3.1 is 3.0 with extensions that are always there.
#define CL_VERSION_3_1 310
#ifdef __WEFT_3_1
#undef __OPENCL_C_VERSION__
#define __OPENCL_C_VERSION__ 310
#endif
