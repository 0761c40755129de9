//! `printf` in kernels.

mod c_library;
mod directive;
mod render;

use crate::lock;
use std::ffi::{c_char, c_void};
use std::panic::catch_unwind;
use std::sync::Mutex;

/// The most text that one call prints. A launch may print any amount.
pub(crate) const MAX_CALL_BYTES: usize = 1 << 20;

/// Text is written out whenever this much has gathered.
const FLUSH_BYTES: usize = 16 << 10;

/// Gathers the text of one launch, a whole call at a time.
#[derive(Default)]
pub(crate) struct Sink(Mutex<Vec<u8>>);

impl Sink {
    fn add(&self, text: &[u8]) {
        let mut gathered = lock(&self.0);
        gathered.extend(text);
        if gathered.len() >= FLUSH_BYTES {
            c_library::write_to_stdout(&gathered);
            gathered.clear();
        }
    }

    pub(crate) fn flush(self) {
        let gathered = lock(&self.0);
        if !gathered.is_empty() {
            c_library::write_to_stdout(&gathered);
        }
    }
}

/// The [`weft_kernel::abi::Printf`] of every launch.
///
/// # Safety
///
/// `sink` must point to a [`Sink`], and `words` to `count` words.
pub(crate) unsafe extern "C" fn print(
    sink: *const c_void,
    format: *const c_char,
    words: *const u64,
    count: u32,
) -> i32 {
    // SAFETY: the caller vouches for both. With no words, their pointer may be null.
    let (sink, words) = unsafe {
        let words =
            if count == 0 { &[] } else { std::slice::from_raw_parts(words, count as usize) };
        (&*sink.cast::<Sink>(), words)
    };
    let printed = catch_unwind(|| {
        let format = c_library::read_string(format.expose_provenance(), MAX_CALL_BYTES)?;
        let mut text = Vec::with_capacity(2 * format.len());
        let whole = render::render(&format, words, &mut text);
        sink.add(&text);
        whole
    });
    if matches!(printed, Ok(Some(()))) { 0 } else { -1 }
}
