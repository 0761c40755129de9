//! The argument block of one launch, and what its arguments let the code assume.

use std::ops::Range;
use weft_device::{Arg, DeviceError, Launch, Region};
use weft_kernel::abi::{ALIGN, ArgLayout, ImageDescriptor};
use weft_kernel::signature::KernelInfo;
use weft_kernel::variant::NARROW_LIMIT;

#[repr(C, align(128))]
#[derive(Clone, Copy)]
struct Line([u8; ALIGN]);

const _: () = assert!(align_of::<Line>() == ALIGN);

pub(super) struct Arguments {
    block: Vec<Line>,
    /// The addresses that the pointers and images cover, in order.
    regions: Vec<Range<usize>>,
    /// The local memory of the kernel's variables and arguments together.
    pub(super) local_bytes: u64,
}

impl Arguments {
    /// Lays out the arguments, which gives each buffer its memory.
    pub(super) fn pack(
        kernel: &KernelInfo,
        layout: &ArgLayout,
        launch: &Launch,
    ) -> Result<Self, DeviceError> {
        let mut packed = Self {
            block: vec![Line([0; ALIGN]); layout.size.div_ceil(ALIGN)],
            regions: Vec::with_capacity(launch.args.len()),
            local_bytes: kernel.local_bytes,
        };
        for (arg, &at) in launch.args.iter().zip(&layout.offsets) {
            packed.add(arg, at, &launch.values)?;
        }
        packed.regions.sort_unstable_by_key(|region| region.start);
        Ok(packed)
    }

    fn add(&mut self, arg: &Arg, at: usize, values: &[u8]) -> Result<(), DeviceError> {
        match *arg {
            Arg::Value(ref bytes) => self.put_bytes(at, &values[bytes.clone()]),
            Arg::Null => {}
            Arg::Pointer { ref region, offset } => {
                let address = self.locate(region)?.wrapping_add(offset);
                self.put_bytes(at, &address.expose_provenance().to_ne_bytes());
            }
            Arg::Local(size) => {
                let offset = self.local_bytes.next_multiple_of(ALIGN as u64);
                self.local_bytes = offset + size as u64;
                self.put_bytes(at, &offset.to_ne_bytes());
            }
            Arg::Image { ref region, row_pitch, slice_pitch, extent, format, .. } => {
                let data = self.locate(region)?;
                let (row_pitch, slice_pitch) = (row_pitch as u64, slice_pitch as u64);
                let image = ImageDescriptor { data, row_pitch, slice_pitch, extent, format };
                let slot = self.slot(at, size_of_val(&image));
                // SAFETY: the slot has the descriptor's size.
                unsafe { slot.cast::<ImageDescriptor>().write_unaligned(image) };
            }
            Arg::Sampler(sampler) => self.put_bytes(at, &sampler.bits().to_ne_bytes()),
        }
        Ok(())
    }

    fn locate(&mut self, region: &Region) -> Result<*mut u8, DeviceError> {
        let start = region.storage.host_address()?.as_ptr().wrapping_add(region.start);
        self.regions.push(start.addr()..start.addr() + region.size);
        Ok(start)
    }

    fn slot(&mut self, at: usize, size: usize) -> *mut u8 {
        assert!(at + size <= self.block.len() * ALIGN, "an argument is larger than its parameter");
        self.block.as_mut_ptr().cast::<u8>().wrapping_add(at)
    }

    fn put_bytes(&mut self, at: usize, bytes: &[u8]) {
        // SAFETY: the slot has the size of `bytes`.
        unsafe { self.slot(at, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }

    pub(super) fn block(&self) -> *const u8 {
        self.block.as_ptr().cast()
    }

    /// Whether every memory object is below [`NARROW_LIMIT`].
    pub(super) fn are_narrow(&self) -> bool {
        self.regions.iter().all(|region| (region.len() as u64) < NARROW_LIMIT)
    }

    /// Whether no two memory objects share a byte.
    pub(super) fn are_disjoint(&self) -> bool {
        self.regions.windows(2).all(|pair| pair[0].end <= pair[1].start)
    }
}
