//! Shared virtual memory.

use super::prelude::*;

fn allocate(cl: &Setup, flags: u64, size: usize, alignment: u32) -> *mut c_void {
    code!(cl.context, clSVMAlloc(cl.context.raw(), flags, size, alignment))
}

#[test]
fn allocation_honours_alignment_and_refuses_what_is_absent() {
    let cl = setup();
    require!(cl.claims(CL_DEVICE_SVM_CAPABILITIES));
    let page = allocate(&cl, CL_MEM_READ_WRITE, 10, 4096);
    assert!(!page.is_null() && page.addr().is_multiple_of(4096));
    for (flags, size, alignment) in
        [(0, 0, 0), (0, usize::MAX, 256), (0, 8, 3), (CL_MEM_SVM_FINE_GRAIN_BUFFER, 8, 0)]
    {
        assert!(allocate(&cl, flags, size, alignment).is_null());
    }
}

#[test]
fn commands_check_their_ranges_and_a_buffer_can_share_the_memory() {
    let cl = setup();
    require!(cl.claims(CL_DEVICE_SVM_CAPABILITIES));
    let shared = allocate(&cl, 0, 8, 0);
    let (middle, ones) = (shared.wrapping_byte_add(4), [1_u8; 16]);
    let copy = |to, from, size| enqueue!(cl.queue, clEnqueueSVMMemcpy(CL_TRUE, to, from, size));
    let fill = |to, size| enqueue!(cl.queue, clEnqueueSVMMemFill(to, input(&0x0302_u16), 2, size));
    assert_eq!(
        [copy(shared, input(&ones), 9), fill(middle, 6), fill(middle, 3)],
        [CL_INVALID_VALUE; 3]
    );
    assert_eq!(copy(shared, shared.wrapping_byte_add(1), 2), CL_MEM_COPY_OVERLAP);
    assert_eq!([copy(shared, input(&ones), 8), fill(middle, 2)], [CL_SUCCESS; 2]);
    let wrap = |size| {
        make!(cl.context, clCreateBuffer(cl.context.raw(), CL_MEM_USE_HOST_PTR, size, shared))
    };
    assert_eq!(wrap(9), Err(CL_INVALID_BUFFER_SIZE));
    let buffer = own!(Mem, wrap(8).unwrap());
    assert_eq!(buffer.info(CL_MEM_USES_SVM_POINTER), Ok(CL_TRUE));
    assert_eq!(cl.queue.read::<u8>(&buffer).unwrap(), [1, 1, 1, 1, 2, 3, 1, 1]);
}

#[test]
fn a_kernel_follows_stored_pointers_until_they_are_freed() {
    let cl = setup();
    require!(cl.claims(CL_DEVICE_SVM_CAPABILITIES));
    let source = "kernel void k(global ulong *link, global int *value) {
        *value = 1; *(global int *)*link = 2; value[1] = *value; }";
    let kernel = cl.kernel(source, "", "k");
    let mut both = [allocate(&cl, 0, 8, 0), allocate(&cl, 0, 12, 0)];
    let (link, value) = (both[0], both[1].wrapping_byte_add(4));
    assert_eq!(enqueue!(cl.queue, clEnqueueSVMMemcpy(CL_TRUE, link, input(&value), 8)), 0);
    let set =
        |index, address| code!(kernel, clSetKernelArgSVMPointer(kernel.raw(), index, address));
    assert_eq!([set(0, link), set(1, value)], [CL_SUCCESS; 2]);
    cl.queue.launch(&kernel, Range::new([1]), &[]).unwrap();
    assert_eq!(enqueue!(cl.queue, clEnqueueSVMMap(CL_TRUE, CL_MAP_READ, value, 8)), CL_SUCCESS);
    assert_eq!(*passed::<[i32; 2]>(value), [2, 2]);
    assert_eq!(enqueue!(cl.queue, clEnqueueSVMUnmap(value)), CL_SUCCESS);
    assert_eq!(enqueue!(cl.queue, clEnqueueSVMFree(2, both.as_mut_ptr(), None, null_mut())), 0);
    cl.queue.finish().unwrap();
    assert_eq!(status(cl.queue.launch(&kernel, Range::new([1]), &[])), CL_INVALID_OPERATION);
}
