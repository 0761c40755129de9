//! The index space of a launch.

use serde::{Deserialize, Serialize};

/// A checked ND-range. Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct NdRange {
    /// The number of dimensions, from 1 to 3.
    pub dims: u32,
    /// The first global id.
    pub offset: [u64; 3],
    /// The number of work-items.
    pub global: [u64; 3],
    /// The size of a work-group. It divides `global`.
    pub local: [u32; 3],
}

impl NdRange {
    /// The number of work-groups in each dimension.
    pub fn groups(&self) -> [u64; 3] {
        std::array::from_fn(|d| self.global[d] / u64::from(self.local[d]))
    }
}
