//! What differs from one device to another. The driver supplies what all have in common.

use crate::Shares;
use weft_kernel::image::ImageFormat;

/// What a device is and can do. Sizes are in bytes.
#[derive(Clone, Debug)]
pub struct DeviceInfo {
    /// `CL_DEVICE_TYPE`
    pub kind: DeviceKind,
    /// `CL_DEVICE_NAME`
    pub name: String,
    /// `CL_DEVICE_VENDOR`
    pub vendor: String,
    /// `CL_DEVICE_VENDOR_ID`
    pub vendor_id: u32,
    /// `CL_DEVICE_MAX_COMPUTE_UNITS`
    pub compute_units: u32,
    /// `CL_DEVICE_MAX_CLOCK_FREQUENCY`
    pub clock_mhz: u32,
    /// `CL_DEVICE_GLOBAL_MEM_SIZE`
    pub global_memory: u64,
    /// `CL_DEVICE_MAX_MEM_ALLOC_SIZE`
    pub max_allocation: u64,
    /// `CL_DEVICE_GLOBAL_MEM_CACHE_SIZE`
    pub cache_size: u64,
    /// `CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE`
    pub cache_line: u32,
    /// `CL_DEVICE_LOCAL_MEM_SIZE`
    pub local_memory: u64,
    /// `CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE`
    pub constant_memory: u64,
    /// `CL_DEVICE_PRINTF_BUFFER_SIZE`
    pub printf_buffer: usize,
    /// `CL_DEVICE_MAX_WORK_GROUP_SIZE`
    pub max_group_items: u32,
    /// `CL_DEVICE_MAX_WORK_ITEM_SIZES`
    pub max_group_extent: [u32; 3],
    /// `CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE`
    pub preferred_multiple: u32,
    /// The vector widths.
    pub vectors: VectorWidths,
    /// Whether fused multiply-add is done in hardware.
    pub fma: bool,
    /// The images that it supports.
    pub images: ImageLimits,
    /// Whether it works on the host's memory, so that [`crate::Storage::host_address`] and
    /// [`crate::Device::wrap`] may be called. Otherwise the runtime keeps the host's copy, and the
    /// device gets no [`crate::Command::Call`].
    pub host_memory: bool,
    /// The kinds of memory that it can share with the host.
    pub shares: Shares,
    /// What it says of itself, if it is another driver's and so needs source.
    pub foreign: Option<Foreign>,
}

impl DeviceInfo {
    /// Whether programs for it may be SPIR-V.
    pub fn takes_spirv(&self) -> bool {
        let has = |foreign: &Foreign| foreign.extensions.iter().any(|e| e == "cl_khr_il_program");
        self.foreign.as_ref().is_none_or(has)
    }
}

/// What another driver's compiler offers.
#[derive(Clone, Debug, Default)]
pub struct Foreign {
    /// Its extensions. Applications see those that Weft's front end knows.
    pub extensions: Vec<String>,
}

/// A device's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKind {
    /// The host's own processor, which shares its memory.
    Cpu,
    /// A graphics processor.
    Gpu,
}

/// Vector widths in bytes. A type's width is this over its size, kept from 1 to 16.
#[derive(Clone, Copy, Debug)]
pub struct VectorWidths {
    /// For `CL_DEVICE_NATIVE_VECTOR_WIDTH_*`.
    pub native: u32,
    /// For `CL_DEVICE_PREFERRED_VECTOR_WIDTH_*`.
    pub preferred: u32,
}

/// The images that a device supports. Sizes are in pixels.
#[derive(Clone, Debug)]
pub struct ImageLimits {
    /// The formats, each for every shape and every kind of access.
    pub formats: Vec<ImageFormat>,
    /// The longest side of a 1D or 2D image.
    pub max_2d: usize,
    /// The longest side of a 3D image.
    pub max_3d: usize,
    /// The most layers in an array.
    pub max_layers: usize,
    /// The widest 1D image made from a buffer.
    pub max_buffer: usize,
}
