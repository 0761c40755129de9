/* Counts the lines, words and bytes of a file of any size. The kernel has 16 KiB of local memory
 * for each work-group, and reads the next part of the file whenever a group has finished one.
 *
 *     cc -Iinclude examples/host_calls/count_words.c -l:libOpenCL.so.1 -o count_words
 *     weft run -- ./count_words FILE
 */

#include "common.h"
#include <fcntl.h>
#include <sys/stat.h>

static const char *SOURCE =
    "#define PART 16384\n"
    "bool is_space(uchar c) { return c == ' ' || (c >= '\\t' && c <= '\\r'); }\n"
    "\n"
    "kernel void count(global ulong *totals, int file) {\n"
    "    // A part, after the last byte of the part before.\n"
    "    local uchar text[1 + PART];\n"
    "    local long size;\n"
    "    ulong lines = 0, words = 0, bytes = 0;\n"
    "    for (ulong at = get_group_id(0) * PART;; at += get_num_groups(0) * PART) {\n"
    "        if (get_local_id(0) == 0) {\n"
    "            text[0] = ' ';\n"
    "            size = at == 0 ? weft_read(file, text + 1, PART, 0)\n"
    "                           : weft_read(file, text, 1 + PART, at - 1) - 1;\n"
    "        }\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "        if (size <= 0) break;\n"
    "        for (int i = get_local_id(0); i < size; i += get_local_size(0)) {\n"
    "            lines += text[i + 1] == '\\n';\n"
    "            words += is_space(text[i]) && !is_space(text[i + 1]);\n"
    "            bytes++;\n"
    "        }\n"
    "        barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    }\n"
    "    atom_add(totals, lines);\n"
    "    atom_add(totals + 1, words);\n"
    "    atom_add(totals + 2, bytes);\n"
    "}\n";

int main(int count, char **arguments) {
    if (count != 2) return fputs("usage: count_words FILE\n", stderr), 2;
    struct stat about;
    int descriptor = open(arguments[1], O_RDONLY);
    if (descriptor < 0 || fstat(descriptor, &about) != 0) return perror(arguments[1]), 1;
    if (!S_ISREG(about.st_mode)) return fprintf(stderr, "%s: not a file\n", arguments[1]), 1;

    Session s = open_first_device();
    cl_int file;
    check(WEFT(s, clGrantHostFileWEFT)(s.context, descriptor, &file), "grant the file");

    cl_kernel kernel = build(s, SOURCE, "count");
    unsigned long totals[3] = {0};
    cl_mem buffer = buffer_argument(s, kernel, 0, totals, sizeof totals);
    check(clSetKernelArg(kernel, 1, sizeof file, &file), "set an argument");
    size_t group = 128, items = 256 * group;
    check(clEnqueueNDRangeKernel(s.queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL), "launch");
    check(clEnqueueReadBuffer(s.queue, buffer, CL_TRUE, 0, sizeof totals, totals, 0, NULL, NULL),
          "count");
    printf("%lu lines, %lu words, %lu bytes\n", totals[0], totals[1], totals[2]);
}
