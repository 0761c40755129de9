//! Coarse-grained shared virtual memory.

use crate::memory::flags::ACCESS;
use crate::{BASE_ALIGNMENT, Context, Error, Result, ensure, lock};
use std::collections::BTreeMap;
use std::sync::Mutex;
use weft_device::Region;
use weft_khronos::*;

/// A context's shared allocations, by address.
#[derive(Default)]
pub(crate) struct SharedMemory(Mutex<BTreeMap<usize, Region>>);

impl SharedMemory {
    /// The allocation that `address` lies in or just past, and the offset into it.
    pub(crate) fn find(&self, address: usize) -> Option<(Region, usize)> {
        let allocations = lock(&self.0);
        let (start, region) = allocations.range(..=address).next_back()?;
        (address - start <= region.size).then(|| (region.clone(), address - start))
    }

    /// The `size` bytes at `address`, or nothing if that is ordinary host memory. Running past
    /// the end of an allocation fails with `code`.
    pub(crate) fn part(&self, address: usize, size: usize, code: cl_int) -> Result<Option<Region>> {
        let inside = self.find(address).filter(|(region, offset)| *offset < region.size);
        let Some((region, offset)) = inside else { return Ok(None) };
        ensure(size <= region.size - offset, code, "the range runs past its shared allocation")?;
        Ok(Some(Region { start: region.start + offset, size, ..region }))
    }
}

impl Context {
    /// Allocates shared memory. An `alignment` of zero suits every type.
    pub fn svm_alloc(&self, flags: cl_svm_mem_flags, size: usize, align: usize) -> Result<*mut u8> {
        let valid = flags & !ACCESS == 0 && flags.count_ones() <= 1;
        ensure(valid, CL_INVALID_VALUE, "the flags are not those of coarse-grained memory")?;
        ensure(align == 0 || align.is_power_of_two(), CL_INVALID_VALUE, "bad alignment")?;
        let absent = Error::new(CL_INVALID_OPERATION, "no device has shared virtual memory");
        let device = &self.devices()[self.devices.home.ok_or(absent)?];
        let padded = size
            .checked_add(align.saturating_sub(BASE_ALIGNMENT))
            .filter(|padded| size > 0 && *padded as u64 <= device.info().max_allocation)
            .ok_or(Error::new(CL_INVALID_BUFFER_SIZE, "the size is zero or too large"))?;
        let storage = device.allocate(padded).map_err(|error| self.report(error))?;
        let base = storage.host_address().map_err(|error| self.report(error))?.as_ptr();
        let start = base.addr().next_multiple_of(align.max(1)) - base.addr();
        lock(&self.shared.0).insert(base.addr() + start, Region { storage, start, size });
        Ok(base.wrapping_add(start))
    }

    /// Frees shared memory once the commands that name it have ended. Any other address is
    /// ignored.
    pub fn svm_free(&self, address: usize) {
        let freed = lock(&self.shared.0).remove(&address);
        drop(freed);
    }
}
