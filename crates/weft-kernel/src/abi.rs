//! How the CPU device calls generated code.

use crate::image::ImageFormat;
use crate::signature::{Param, ParamKind};
use std::ffi::{c_char, c_void};

/// The alignment of the argument block, of local and private memory and of each `local`
/// argument: the size of a `double16`.
pub const ALIGN: usize = 128;

/// Bytes on both sides of local and private memory that code may read, and write back unchanged,
/// for the inactive lanes of a whole-vector access.
pub const MARGIN: usize = 8 * crate::variant::MAX_WIDTH as usize;

/// The most private memory that one work-item may declare, in bytes.
pub const MAX_PRIVATE_BYTES: u64 = 1 << 30;

/// The most work-items in a group, in all dimensions together and in any one.
pub const MAX_GROUP_ITEMS: u32 = 4096;

/// Runs the part `span` of a launch on the calling thread.
///
/// `args` follows [`ArgLayout`]. `local` holds the kernel's own `local_bytes` first and its
/// `local` arguments after them. `private` has the `private_bytes` of the generated code. Both
/// belong to the calling thread until it returns, and neither needs to be cleared.
pub type Entry = unsafe extern "C" fn(
    args: *const u8,
    launch: *const Launch,
    span: *const Span,
    local: *mut u8,
    private: *mut u8,
);

/// Prints `format` with the `count` words at `words`, and returns what `printf` returns.
///
/// Each argument is a [`PrintfTag`] followed by one word for each of its components.
pub type Printf = unsafe extern "C" fn(
    sink: *const c_void,
    format: *const c_char,
    words: *const u64,
    count: u32,
) -> i32;

/// What is the same for every work-item in one part of a launch.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// `get_global_size`
    pub global: [u64; 3],
    /// `get_local_size`
    pub local: [u64; 3],
    /// `get_enqueued_local_size`
    pub enqueued: [u64; 3],
    /// `get_global_offset`
    pub offset: [u64; 3],
    /// `get_num_groups`
    pub groups: [u64; 3],
    /// `get_work_dim`
    pub dims: u64,
    /// The bytes of local memory that a group uses.
    pub local_bytes: u64,
    /// What `printf` calls.
    pub printf: Printf,
    /// The first argument of `printf`.
    pub sink: *const c_void,
}

/// A box of work-items that is not empty, counted from zero whatever the global offset.
///
/// It lies in one [`crate::range::Part`], and is made of whole boxes of the code's `granule`, counted
/// from the part's corner, except where the part ends.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The first work-item.
    pub begin: [u64; 3],
    /// One past the last work-item.
    pub end: [u64; 3],
}

/// An image argument. The pixel at (x, y, z) lies at
/// `data + z * slice_pitch + y * row_pitch + x * pixel size`; an array's layer is always z.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct ImageDescriptor {
    /// The first pixel.
    pub data: *mut u8,
    /// Bytes from one row to the next.
    pub row_pitch: u64,
    /// Bytes from one slice or layer to the next.
    pub slice_pitch: u64,
    /// Width, height, and depth or layers. An unused dimension is 1.
    pub extent: [u32; 3],
    /// The pixel format.
    pub format: ImageFormat,
}

/// Where each argument lies in the argument block.
///
/// A value is its bytes. A `global` or `constant` pointer is an address, and a `local` one is a
/// `u64` offset into local memory. An image is an [`ImageDescriptor`], and a sampler is its
/// `u32` bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArgLayout {
    /// The offset of each argument.
    pub offsets: Vec<usize>,
    /// The size of the block.
    pub size: usize,
}

impl ArgLayout {
    /// Lays out the arguments of a kernel.
    pub fn of(params: &[Param]) -> Self {
        let mut layout = Self { offsets: Vec::with_capacity(params.len()), size: 0 };
        for param in params {
            let (size, align) = match param.kind {
                ParamKind::Value { size, align } => (size as usize, (align as usize).min(ALIGN)),
                ParamKind::Global | ParamKind::Constant | ParamKind::Local => (8, 8),
                ParamKind::Image(..) => (size_of::<ImageDescriptor>(), 8),
                ParamKind::Sampler => (4, 4),
            };
            let offset = layout.size.next_multiple_of(align);
            layout.offsets.push(offset);
            layout.size = offset + size;
        }
        layout
    }
}

/// The word ahead of each `printf` argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PrintfTag {
    /// What each component's word holds.
    pub class: PrintfClass,
    /// The size of a component in the kernel, in bytes.
    pub bytes: u8,
    /// The number of components: 1 for a scalar.
    pub components: u8,
}

/// What the word of a `printf` component holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrintfClass {
    /// An integer, extended with zeros.
    Integer = 0,
    /// The bits of a `double`, whatever the precision in the kernel.
    Float = 1,
    /// An address.
    Pointer = 2,
}

impl PrintfTag {
    /// The tag as a word.
    pub fn pack(self) -> u64 {
        self.class as u64 | u64::from(self.bytes) << 8 | u64::from(self.components) << 16
    }

    /// The tag that a word holds.
    pub fn unpack(word: u64) -> Self {
        let [class, bytes, components, ..] = word.to_le_bytes();
        let class = match class {
            0 => PrintfClass::Integer,
            1 => PrintfClass::Float,
            _ => PrintfClass::Pointer,
        };
        Self { class, bytes, components }
    }
}
