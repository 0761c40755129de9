//! Queued commands and command buffers.

use super::failure::{Failure, Result, ensure};
use super::lane::{Lane, Work};
use super::transfers::{Loan, content_size};
use super::{Session, kernels, sizes};
use std::io::Read;
use std::sync::Arc;
use weft_khronos::*;
use weft_runtime::{Direction, Event, Memory, Queue, Rect};
use weft_wire::command::{self, Recorded, Recording};
use weft_wire::{Command, Request};

/// `CL_INVALID_COMMAND_BUFFER_KHR`
pub(super) const INVALID_RECORDING: cl_int = -1138;

/// `CL_INVALID_SYNC_POINT_WAIT_LIST_KHR`
const INVALID_SYNC_POINTS: cl_int = -1139;

pub(super) type Waits = Vec<Arc<Event>>;

/// A command that has found its objects, and can be enqueued any number of times.
pub(super) type Step = Box<dyn Fn(&Queue, Waits) -> Result<Arc<Event>> + Send + Sync>;

pub(super) fn rect(origin: [u64; 3], pitches: [u64; 2]) -> Rect {
    let [row_pitch, slice_pitch] = sizes(pitches);
    Rect { origin: sizes(origin), row_pitch, slice_pitch }
}

impl Session {
    pub(super) fn enqueue(
        &self,
        request: &Request,
        command: &Command,
        data: &mut dyn Read,
    ) -> Option<Loan> {
        if let Command::Migrate(migrate) = command
            && migrate.is_outward()
        {
            self.send_to_peer(request, migrate);
            return None;
        }
        let receipt = self.replies.receipt(request);
        match self.lane(request) {
            Ok(lane) => lane.follow(receipt, self.start(&lane, request, command, data)),
            Err(failure) => self.replies.conclude(receipt, Err(failure)),
        }
    }

    fn start(
        &self,
        lane: &Arc<Lane>,
        request: &Request,
        command: &Command,
        data: &mut dyn Read,
    ) -> Result<Work> {
        let (queue, object, waits) = (&lane.queue, request.object, self.replies.waits(request));
        if let Command::Launch(launch) = command {
            // Its arguments count for later launches even if this one cannot run.
            let callable = self.kernels.get(object)?;
            let kernel = self.bind_last(&callable, queue.device(), launch)?;
            let event = kernels::run(queue.after(waits?)?, &kernel, launch)?;
            return Ok(Work { prints: callable.prints, ..Work::of(event) });
        }
        let waits = waits?;
        match command {
            Command::RunRecording => replay(&self.recordings.get(object)?, queue, waits),
            Command::Migrate(migrate) => self.migrate(lane, waits, object, migrate, data),
            Command::Fetch(fetch) => self.fetch(lane, waits, object, fetch),
            _ if command.is_recordable() => {
                Ok(Work::of(self.step(object, command)?(queue, waits)?))
            }
            _ => self.transfer(lane, waits, object, command, data),
        }
    }

    /// The commands run in the order of recording, which satisfies every sync point.
    pub(super) fn record(&self, recording: &Recording) -> Result<Vec<Step>> {
        ensure(recording.queues.len() == 1, CL_INVALID_VALUE, "a command buffer has one queue")?;
        let step = |(earlier, recorded): (u64, &Recorded)| {
            let Recorded { queue, object, waits, command } = recorded;
            ensure(*queue == 0, CL_INVALID_COMMAND_QUEUE, "a command names another queue")?;
            let ordered = waits.iter().all(|point| (1..=earlier).contains(point));
            ensure(ordered, INVALID_SYNC_POINTS, "a command waits for a later one")?;
            self.step(*object, command)
        };
        (0..).zip(&recording.commands).map(step).collect()
    }

    fn step(&self, object: u64, command: &Command) -> Result<Step> {
        match command.clone() {
            Command::Barrier => Ok(Box::new(|queue, waits| Ok(queue.after(waits)?.barrier()?))),
            Command::Launch(launch) => {
                let bound = self.bind(&*self.kernels.get(object)?, &launch)?;
                Ok(Box::new(move |queue, waits| {
                    let (kernel, _objects) = &bound;
                    kernels::run(queue.after(waits)?, kernel, &launch)
                }))
            }
            Command::Copy(copy) => self.copy(copy),
            Command::CopyRect(copy) => self.copy_rect(copy),
            Command::Fill(fill) => {
                let (buffer, [at, size]) =
                    (self.buffers.get(object)?, sizes([fill.offset, fill.size]));
                Ok(Box::new(move |queue, waits| {
                    Ok(queue.after(waits)?.fill_buffer(&buffer, &fill.pattern, at, size)?)
                }))
            }
            Command::FillRect(area, pattern) => {
                let (buffer, to) = (self.buffers.get(object)?, rect(area.origin, area.pitches));
                Ok(Box::new(move |queue, waits| {
                    Ok(queue.after(waits)?.fill_rect(
                        (&buffer, to),
                        &pattern,
                        sizes(area.region),
                    )?)
                }))
            }
            Command::ImageToBuffer(copy) => self.copy_pixels(Direction::Read, object, copy),
            Command::BufferToImage(copy) => self.copy_pixels(Direction::Write, object, copy),
            Command::CopyImage(copy) => self.copy_image(copy),
            Command::FillImage(fill) => {
                let image = self.images.get(object)?;
                let [origin, region] = [fill.origin, fill.region].map(sizes);
                Ok(Box::new(move |queue, waits| {
                    Ok(queue.after(waits)?.fill_image((&image, origin), region, fill.colour)?)
                }))
            }
            _ => Err(Failure::new(CL_INVALID_OPERATION, "the command cannot be recorded")),
        }
    }

    /// The buffer that holds a content size, unless `id` is zero.
    pub(super) fn size_buffer(&self, id: u32) -> Result<Option<Arc<Memory>>> {
        (id != 0).then(|| self.buffers.get(id)).transpose()
    }

    fn copy(&self, copy: command::Copy) -> Result<Step> {
        let (source, target) = (self.buffers.get(copy.source)?, self.buffers.get(copy.target)?);
        let content = self.size_buffer(copy.size_buffer)?;
        let [from, to, size] = sizes([copy.source_offset, copy.target_offset, copy.size]);
        Ok(Box::new(move |queue, waits| {
            let size = content_size(queue, &waits, content.as_ref(), from, size)?;
            Ok(queue.after(waits)?.copy_buffer((&source, from), (&target, to), size)?)
        }))
    }

    fn copy_rect(&self, copy: command::CopyRect) -> Result<Step> {
        let (source, target) = (self.buffers.get(copy.source)?, self.buffers.get(copy.target)?);
        let from = rect(copy.source_origin, copy.source_pitches);
        let to = rect(copy.target_origin, copy.target_pitches);
        Ok(Box::new(move |queue, waits| {
            Ok(queue.after(waits)?.copy_rect((&source, from), (&target, to), sizes(copy.region))?)
        }))
    }

    fn copy_image(&self, copy: command::CopyImage) -> Result<Step> {
        let (source, target) = (self.images.get(copy.source)?, self.images.get(copy.target)?);
        let [from, to, region] = [copy.source_origin, copy.target_origin, copy.region].map(sizes);
        Ok(Box::new(move |queue, waits| {
            Ok(queue.after(waits)?.copy_image((&source, from), (&target, to), region)?)
        }))
    }

    fn copy_pixels(&self, way: Direction, image: u64, copy: command::ImageBuffer) -> Result<Step> {
        let (image, buffer) = (self.images.get(image)?, self.buffers.get(copy.buffer)?);
        let [origin, region] = [copy.origin, copy.region].map(sizes);
        Ok(Box::new(move |queue, waits| {
            let packed = (&buffer, copy.offset as usize);
            Ok(queue.after(waits)?.copy_image_buffer(way, (&image, origin), region, packed)?)
        }))
    }
}

/// Each step waits for the one before, so that the last fails if any does.
fn replay(steps: &[Step], queue: &Queue, waits: Waits) -> Result<Work> {
    let first = queue.after(waits)?.marker()?;
    let last = steps.iter().try_fold(first.clone(), |before, step| step(queue, vec![before]))?;
    Ok(Work { first: Some(first), prints: true, ..Work::of(last) })
}
