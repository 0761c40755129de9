/* What the C examples share. */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext_weft.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
} Session;

/* An entry point of the extension. */
#define WEFT(session, name) \
    ((name##_fn)clGetExtensionFunctionAddressForPlatform((session).platform, #name))

static void check(cl_int status, const char *what) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "cannot %s: error %d\n", what, status);
    exit(1);
}

/* The context's callback hears why a registration or a call failed. */
static void CL_CALLBACK complain(const char *cause, const void *info, size_t size, void *data) {
    (void)info, (void)size, (void)data;
    fprintf(stderr, "%s\n", cause);
}

static Session open_first_device(void) {
    Session s;
    cl_int status;
    check(clGetPlatformIDs(1, &s.platform, NULL), "find a platform; start this with `weft run`");
    check(!WEFT(s, clGrantHostFileWEFT), "find cl_weft_host_call; start this with `weft run`");
    check(clGetDeviceIDs(s.platform, CL_DEVICE_TYPE_ALL, 1, &s.device, NULL), "find a device");
    s.context = clCreateContext(NULL, 1, &s.device, complain, NULL, &status);
    check(status, "make a context");
    s.queue = clCreateCommandQueueWithProperties(s.context, s.device, NULL, &status);
    check(status, "make a queue");
    return s;
}

static cl_kernel build(Session s, const char *source, const char *name) {
    static char log[1 << 16];
    cl_int status;
    cl_program program = clCreateProgramWithSource(s.context, 1, &source, NULL, &status);
    check(status, "make a program");
    status = clBuildProgram(program, 0, NULL, "", NULL, NULL);
    clGetProgramBuildInfo(program, s.device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL);
    fputs(log, stderr);
    check(status, "build the program");
    cl_kernel kernel = clCreateKernel(program, name, &status);
    check(status, "make the kernel");
    return kernel;
}

/* Makes a copy of `data` the kernel's argument number `index`. */
static cl_mem buffer_argument(Session s, cl_kernel kernel, cl_uint index, void *data, size_t size) {
    cl_int status;
    cl_mem buffer = clCreateBuffer(s.context, CL_MEM_COPY_HOST_PTR, size, data, &status);
    check(status, "make a buffer");
    check(clSetKernelArg(kernel, index, sizeof buffer, &buffer), "set an argument");
    return buffer;
}
