// Fences. A work-group runs on one thread, so only wider scopes need the processor's help.

BUILTIN void mem_fence(cl_mem_fence_flags flags) {
    if (flags & ~CLK_LOCAL_MEM_FENCE) __atomic_thread_fence(__ATOMIC_SEQ_CST);
    else __atomic_thread_fence(__ATOMIC_ACQ_REL);
}

BUILTIN void read_mem_fence(cl_mem_fence_flags flags) { __atomic_thread_fence(__ATOMIC_ACQUIRE); }
BUILTIN void write_mem_fence(cl_mem_fence_flags flags) { __atomic_thread_fence(__ATOMIC_RELEASE); }

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order,
                                    memory_scope scope) {
    if (order == memory_order_seq_cst) __atomic_thread_fence(__ATOMIC_SEQ_CST);
    else if (order != memory_order_relaxed) __atomic_thread_fence(__ATOMIC_ACQ_REL);
}
