//! Commands on shared virtual memory.

use super::map::check_map_flags;
use super::rect::Side;
use super::{Enqueue, Rect, check_migration, check_pattern};
use crate::{Event, Result, ensure};
use std::sync::Arc;
use weft_device::{Base, Command, HostPtr, Place};
use weft_khronos::*;

impl Enqueue<'_> {
    /// Copies between shared or ordinary host memory.
    pub fn svm_copy(self, from: HostPtr, to: HostPtr, size: usize) -> Result<Arc<Event>> {
        let sides = [self.svm_side(from, size)?, self.svm_side(to, size)?];
        let apart = from.get().addr().abs_diff(to.get().addr()) >= size;
        ensure(apart, CL_MEM_COPY_OVERLAP, "the source and the target overlap")?;
        self.copy(CL_COMMAND_SVM_MEMCPY, sides, [size, 1, 1])
    }

    /// Repeats a pattern over a range.
    pub fn svm_fill(self, to: HostPtr, pattern: &[u8], size: usize) -> Result<Arc<Event>> {
        let side = self.svm_side(to, size)?;
        check_pattern(pattern, to.get().addr(), size)?;
        self.fill(CL_COMMAND_SVM_MEMFILL, side, [size, 1, 1], pattern.to_vec())
    }

    /// Gives the host a range.
    pub fn svm_map(self, address: usize, size: usize, flags: cl_map_flags) -> Result<Arc<Event>> {
        ensure(address != 0 && size > 0, CL_INVALID_VALUE, "the range is null or empty")?;
        check_map_flags(flags)?;
        self.queue.context().shared.part(address, size, CL_INVALID_VALUE)?;
        self.queue.check_host_memory()?;
        self.submit(CL_COMMAND_SVM_MAP, Command::Marker, Vec::new())
    }

    /// Gives a mapped range back.
    pub fn svm_unmap(self, address: usize) -> Result<Arc<Event>> {
        ensure(address != 0, CL_INVALID_VALUE, "the pointer is null")?;
        self.queue.check_host_memory()?;
        self.submit(CL_COMMAND_SVM_UNMAP, Command::Marker, Vec::new())
    }

    /// Moves ranges, each an address and a size, to the queue's device or to the host.
    pub fn svm_migrate(
        self,
        ranges: &[(usize, usize)],
        flags: cl_mem_migration_flags,
    ) -> Result<Arc<Event>> {
        check_migration(ranges.len(), flags)?;
        for &(address, size) in ranges {
            let part = self.queue.context().shared.part(address, size, CL_INVALID_VALUE)?;
            ensure(part.is_some(), CL_INVALID_VALUE, "a pointer is not to shared memory")?;
        }
        self.queue.check_host_memory()?;
        self.submit(CL_COMMAND_SVM_MIGRATE_MEM, Command::Marker, Vec::new())
    }

    /// Calls `free`, which frees shared memory, in its turn.
    pub fn svm_free(self, free: impl FnOnce() + Send + 'static) -> Result<Arc<Event>> {
        self.queue.check_host_memory()?;
        self.submit(CL_COMMAND_SVM_FREE, Command::Call(Box::new(free)), Vec::new())
    }

    fn svm_side(&self, pointer: HostPtr, size: usize) -> Result<Side<'static>> {
        self.queue.check_host_memory()?;
        match self.queue.context().shared.part(pointer.get().addr(), size, CL_INVALID_VALUE)? {
            Some(part) => Ok(Side {
                place: Place::linear(Base::Storage(part.storage), part.start),
                object: None,
            }),
            None => Side::host(pointer, Rect::default(), [size, 1, 1]),
        }
    }
}
