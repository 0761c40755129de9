//! `printf` in kernels.

mod c_library;
mod directive;
mod render;

pub(crate) use c_library::read_string;
pub use c_library::write_to_stdout;
pub(crate) use render::{render, strings};

use crate::lock;
use std::sync::Mutex;

/// The most text that one call prints. A launch may print any amount.
pub const MAX_PRINT_BYTES: usize = 1 << 20;

/// Text is written out whenever this much has gathered.
const FLUSH_BYTES: usize = 16 << 10;

/// Gathers the text of one launch, a whole call at a time.
#[derive(Default)]
pub(crate) struct Sink(Mutex<Vec<u8>>);

impl Sink {
    pub(crate) fn add(&self, text: &[u8]) {
        let mut gathered = lock(&self.0);
        gathered.extend(text);
        if gathered.len() >= FLUSH_BYTES {
            write_to_stdout(&gathered);
            gathered.clear();
        }
    }

    pub(crate) fn has_text(&self) -> bool {
        !lock(&self.0).is_empty()
    }

    pub(crate) fn flush(&self) {
        let mut gathered = lock(&self.0);
        if !gathered.is_empty() {
            write_to_stdout(&gathered);
            gathered.clear();
        }
    }
}
