//! What a device costs when it is reached through a socket.

use super::overhead::{ITEMS, launches};
use crate::job::{Job, compare};
use std::cell::RefCell;
use std::rc::Rc;
use weft_cl::Result;

benchmarks!("overhead.cl", in_mean: false, round_trip, launches_and_read, write_64_mib, read_64_mib);

pub(crate) const ROUND_TRIPS: u32 = 100;
pub(crate) const LAUNCHES: u32 = 1000;
pub(crate) const BYTES: usize = 64 << 20;

/// One launch and a `clFinish`.
fn round_trip(job: &Job) -> Result<()> {
    launches(job, ROUND_TRIPS, true).map(drop)
}

/// A thousand launches, each dependent on the last, and a read of their result.
fn launches_and_read(job: &Job) -> Result<()> {
    let counts = launches(job, LAUNCHES, false)?;
    job.operations.set(1);
    job.step(move |queue| queue.read_into(&counts, 0, &mut [0_u32; ITEMS]));
    Ok(())
}

fn write_64_mib(job: &Job) -> Result<()> {
    let data = job.random(BYTES / 8, |rng| rng.u64(..));
    let buffer = job.exact(data.clone())?;
    job.step(move |queue| queue.write(&buffer, 0, &data));
    Ok(())
}

fn read_64_mib(job: &Job) -> Result<()> {
    let data = job.random(BYTES / 8, |rng| rng.u64(..));
    let (buffer, got) = (job.input(&data)?, Rc::new(RefCell::new(vec![0; data.len()])));
    let result = got.clone();
    job.check(move |_| Ok(compare(&result.borrow(), &data, 0, |a, b| a == b)));
    job.step(move |queue| queue.read_into(&buffer, 0, &mut got.borrow_mut()));
    Ok(())
}
