//! Turns a command into requests.
//!
//! The runtime keeps an image as bytes in storage. A Weft server makes an image over those bytes;
//! on a stock one they are copied to a real image before each launch, and back if it may change.
//! So are those of a sub-buffer.

use crate::host::Rows;
use crate::objects::{self, Buffer, Object, View};
use crate::program::RemoteKernel;
use crate::recording::Remembered;
use crate::shared::Anywhere;
use std::any::Any;
use std::sync::Arc;
use weft_device::{Arg, Base, Command, DeviceError, Launch, Outcome, Place, Region, Storage};
use weft_kernel::image::{ImageFormat, ImageKind};
use weft_kernel::signature::{ImageAccess, ParamKind};
use weft_khronos::*;
use weft_wire::command::{self as wire, Arguments, BufferRect, ImageBuffer, Slot};
use weft_wire::{Body, Command as Wire, pieces, request};

/// The requests of one task, in order.
pub(crate) struct Script {
    pub(crate) steps: Vec<Step>,
    /// The objects that they name, the queue first.
    pub(crate) objects: Vec<Arc<Object>>,
    /// Why the task cannot run.
    pub(crate) error: Option<DeviceError>,
}

pub(crate) struct Step {
    pub(crate) object: u32,
    pub(crate) command: Wire,
    pub(crate) data: Data,
}

#[derive(Clone, Copy)]
pub(crate) enum Data {
    None,
    Send(Rows),
    Receive(Rows),
}

pub(crate) fn script(queue: &Arc<Object>, command: &Command) -> Script {
    let (steps, objects) = (Vec::with_capacity(1), Vec::with_capacity(6));
    let mut script = Script { steps, objects, error: None };
    script.objects.push(queue.clone());
    let outcome = match command {
        Command::Marker => Ok(()),
        Command::Copy { from, to, extent } => script.copy(from, to, *extent),
        Command::Fill { to, extent, pattern } => script.fill(to, *extent, pattern),
        Command::Launch(launch) => script.launch(launch),
        Command::Replay(recording) => script.replay(recording),
        Command::Call(_) => Err(unfit()),
    };
    let fetches = matches!(script.steps[..], [Step { command: Wire::Fetch(_), .. }]);
    let own = &script.objects[..script.objects.len() - usize::from(fetches)];
    let outdated = own.iter().any(|object| !Arc::ptr_eq(&object.session, &queue.session));
    let lost =
        || DeviceError::Failed("an object was lost with an earlier session of its server".into());
    script.error = outcome.err().or_else(|| outdated.then(lost));
    script
}

fn unfit() -> DeviceError {
    DeviceError::Failed("a remote device cannot run this command".into())
}

fn buffer(storage: &Arc<dyn Storage>) -> Result<&Buffer, DeviceError> {
    (&**storage as &dyn Any).downcast_ref().ok_or_else(unfit)
}

/// A box in a buffer on the server.
#[derive(Clone, Copy)]
struct Side {
    buffer: u32,
    offset: u64,
    rect: Rect,
    dense: bool,
}

#[derive(Clone, Copy)]
struct Rect {
    origin: [u64; 3],
    region: [u64; 3],
    pitches: [u64; 2],
    host_bytes: u64,
}

impl From<Rect> for BufferRect {
    fn from(Rect { origin, region, pitches, host_bytes }: Rect) -> Self {
        Self { origin, region, pitches, host_bytes }
    }
}

impl Side {
    fn new(buffer: u32, place: &Place, extent @ [bytes, _, slices]: [usize; 3]) -> Self {
        let row = place.row_pitch.max(bytes);
        let slice = if slices == 1 { 0 } else { place.slice_pitch };
        let z = place.offset.checked_div(slice).unwrap_or(0);
        let rest = place.offset - z * slice;
        let rect = Rect {
            origin: [rest % row, rest / row, z].map(|n| n as u64),
            region: extent.map(|n| n as u64),
            pitches: [row as u64, slice as u64],
            host_bytes: extent.iter().product::<usize>() as u64,
        };
        Self { buffer, offset: place.offset as u64, rect, dense: place.is_dense(extent) }
    }
}

/// An image argument on a stock server.
struct Staged {
    image: u32,
    /// The pixels where the runtime keeps them, and packed if they have gaps there.
    kept: Side,
    packed: Side,
    region: [u64; 3],
}

impl Script {
    fn is_stock(&self) -> bool {
        self.objects[0].session.is_stock()
    }

    fn name(&mut self, object: Arc<Object>) -> u32 {
        let id = object.id;
        self.objects.push(object);
        id
    }

    fn add(&mut self, object: u32, command: Wire, data: Data) {
        self.steps.push(Step { object, command, data });
    }

    fn side(&mut self, place: &Place, extent: [usize; 3]) -> Result<Side, DeviceError> {
        let Base::Storage(storage) = &place.base else { return Err(unfit()) };
        Ok(Side::new(self.name(buffer(storage)?.object.clone()), place, extent))
    }

    /// A packed box like `side`, in a buffer that lasts for this task.
    fn scratch(&mut self, side: Side) -> Side {
        let body = objects::buffer(side.rect.host_bytes as usize, 0, 0);
        let buffer = self.name(self.objects[0].sibling(body, None));
        let rect = Rect { origin: [0; 3], pitches: [0; 2], ..side.rect };
        Side { buffer, offset: 0, rect, dense: true }
    }

    fn copy(&mut self, from: &Place, to: &Place, extent: [usize; 3]) -> Outcome {
        // A box is packed by the sender if it has gaps there, and by a server if it has any there.
        let packed = match (&from.base, &to.base) {
            (Base::Host(_), _) => !from.is_dense(extent) || !to.is_dense(extent),
            (_, Base::Host(_)) => !from.is_dense(extent),
            _ => false,
        };
        if !packed {
            return self.copy_whole(from, to, extent);
        }
        pieces(extent, 1).try_for_each(|[[x, y, z], size]| {
            let [from, to] = [from, to].map(|place| Place {
                offset: place.offset + z * place.slice_pitch + y * place.row_pitch + x,
                ..place.clone()
            });
            self.copy_whole(&from, &to, size)
        })
    }

    fn copy_whole(&mut self, from: &Place, to: &Place, extent: [usize; 3]) -> Outcome {
        let size = extent.iter().product::<usize>() as u64;
        match (&from.base, &to.base) {
            (_, Base::Host(host)) => {
                let Side { buffer, offset, rect, dense } = self.side(from, extent)?;
                let read = wire::Read { offset, size, ..Default::default() };
                let command = if dense { Wire::Read(read) } else { Wire::ReadRect(rect.into()) };
                self.add(buffer, command, Data::Receive(Rows::new(*host, to, extent)));
            }
            (Base::Host(host), _) => {
                let Side { buffer, offset, rect, dense } = self.side(to, extent)?;
                let write = wire::Write { offset, size, ..Default::default() };
                let command = if dense { Wire::Write(write) } else { Wire::WriteRect(rect.into()) };
                self.add(buffer, command, Data::Send(Rows::new(*host, from, extent)));
            }
            (Base::Storage(storage), _) if let Some(peer) = self.peer_with(buffer(storage)?) => {
                let (to, from) = (self.side(to, extent)?, self.side(from, extent)?);
                let fetch = wire::Fetch { peer, source: from.buffer, offset: to.offset, size };
                self.add(to.buffer, Wire::Fetch(fetch), Data::None);
            }
            _ => {
                let (mut from, to) = (self.side(from, extent)?, self.side(to, extent)?);
                // Within one buffer OpenCL takes only equal pitches, and PoCL sees false overlaps.
                let awkward = from.rect.pitches != to.rect.pitches || self.is_stock();
                if from.buffer == to.buffer && awkward && !(from.dense && to.dense) {
                    let between = self.scratch(from);
                    self.copy_within(std::mem::replace(&mut from, between), between);
                }
                self.copy_within(from, to);
            }
        }
        Ok(())
    }

    /// The link to the server that has `source`, if that is another.
    fn peer_with(&self, source: &Buffer) -> Option<u32> {
        let (own, other) = (&self.objects[0].session, &source.object.session);
        (!Arc::ptr_eq(own, other)).then(|| own.linked_to(other))?
    }

    fn copy_within(&mut self, from: Side, to: Side) {
        let (source, target) = (from.buffer, to.buffer);
        let command = if from.dense && to.dense {
            let (source_offset, target_offset, size) = (from.offset, to.offset, to.rect.host_bytes);
            Wire::Copy(wire::Copy {
                source,
                target,
                size_buffer: 0,
                source_offset,
                target_offset,
                size,
            })
        } else {
            Wire::CopyRect(wire::CopyRect {
                source,
                target,
                source_origin: from.rect.origin,
                target_origin: to.rect.origin,
                region: to.rect.region,
                source_pitches: from.rect.pitches,
                target_pitches: to.rect.pitches,
            })
        };
        self.add(0, command, Data::None);
    }

    fn fill(&mut self, to: &Place, extent: [usize; 3], pattern: &[u8]) -> Outcome {
        let to = self.side(to, extent)?;
        let aligned = to.offset.is_multiple_of(pattern.len() as u64);
        if !(to.dense && aligned || self.is_stock()) {
            self.add(to.buffer, Wire::FillRect(to.rect.into(), pattern.into()), Data::None);
            return Ok(());
        }
        let filled = if to.dense && aligned { to } else { self.scratch(to) };
        let fill =
            wire::Fill { offset: filled.offset, size: to.rect.host_bytes, pattern: pattern.into() };
        self.add(filled.buffer, Wire::Fill(fill), Data::None);
        if filled.buffer != to.buffer {
            self.copy_within(filled, to);
        }
        Ok(())
    }

    fn replay(&mut self, recording: &Arc<dyn weft_device::Recording>) -> Outcome {
        let Remembered { objects, .. } =
            (&**recording as &dyn Any).downcast_ref().ok_or_else(unfit)?;
        // The task keeps the recording, and so the other objects.
        let id = self.name(objects[0].clone());
        self.add(id, Wire::RunRecording, Data::None);
        Ok(())
    }

    /// Where an argument points, if that is shared memory.
    fn address(&mut self, arg: &Arg) -> Option<usize> {
        let Arg::Pointer { region, offset } = arg else { return None };
        let base = match (&*region.storage as &dyn Any).downcast_ref() {
            Some(Anywhere(base)) => *base,
            None => {
                let buffer = buffer(&region.storage).ok()?;
                let start = buffer.near.as_ref()?.start();
                self.name(buffer.object.clone());
                start.addr().get()
            }
        };
        Some(base + region.start + offset)
    }

    fn launch(&mut self, launch: &Launch) -> Outcome {
        let kernel: &RemoteKernel =
            (&*launch.kernel as &dyn Any).downcast_ref().ok_or_else(unfit)?;
        let (mut arguments, mut written, mut parts) = (Arguments::default(), vec![], vec![]);
        for (arg, param) in launch.args.iter().zip(&kernel.info.params) {
            if let Some(address) = self.address(arg) {
                arguments.slots.push(Slot { value: address as u64, shared: true });
                continue;
            }
            let value = match (arg, param.kind) {
                (Arg::Value(bytes), _) => {
                    arguments.values.extend_from_slice(&launch.values[bytes.clone()]);
                    bytes.len() as u64
                }
                (Arg::Null, _) => 0,
                (Arg::Local(size), _) => *size as u64,
                (Arg::Sampler(sampler), _) => self.name(kernel.sampler(*sampler)).into(),
                (Arg::Pointer { region: Region { storage, start, size }, offset: 0 }, _) => {
                    let part = self.name(buffer(storage)?.part(*start, *size));
                    if self.is_stock() && *start != 0 {
                        let place = |offset| Place::linear(Base::Storage(storage.clone()), offset);
                        let kept = self.side(&place(*start), [*size, 1, 1])?;
                        let apart = Side::new(part, &place(0), [*size, 1, 1]);
                        self.copy_within(kept, apart);
                        parts.extend((param.kind == ParamKind::Global).then_some((apart, kept)));
                    }
                    part.into()
                }
                (
                    Arg::Image { region, row_pitch, slice_pitch, extent, format, pixel_size },
                    ParamKind::Image(kind, access),
                ) => {
                    let layout = Layout {
                        kind,
                        format: *format,
                        extent: *extent,
                        pitches: [*row_pitch, *slice_pitch],
                    };
                    let image = self.name(layout.image(region)?);
                    if self.is_stock() {
                        let staged = self.stage(image, region, &layout, *pixel_size)?;
                        written.extend((access != ImageAccess::Read).then_some(staged));
                    }
                    image.into()
                }
                _ => return Err(unfit()),
            };
            arguments.slots.push(Slot { value, shared: false });
        }
        // A stock server lets every kernel reach all of its pool.
        arguments.slots.extend((launch.indirect && !self.is_stock()).then_some(Slot::INDIRECT));
        let range = &launch.range;
        let command = Wire::Launch(wire::Launch {
            global: range.global,
            local: range.local.map(u64::from),
            offset: range.offset,
            has_local: !launch.local_chosen,
            dims: range.dims as u8,
            arguments: Some(arguments),
        });
        if let Some(link) = &launch.link {
            kernel.object().session.admit_calls(kernel.object(), &link.host);
        }
        let kernel = self.name(kernel.object().clone());
        self.add(kernel, command, Data::None);
        parts.into_iter().for_each(|(apart, kept)| self.copy_within(apart, kept));
        written.iter().for_each(|staged| self.unstage(staged));
        Ok(())
    }

    /// Copies an image's pixels into it.
    fn stage(
        &mut self,
        image: u32,
        region: &Region,
        layout: &Layout,
        pixel: usize,
    ) -> Result<Staged, DeviceError> {
        let [row_pitch, slice_pitch] = layout.pitches;
        let [width, height, depth] = layout.extent.map(|side| side as usize);
        let base = Base::Storage(region.storage.clone());
        let place = Place { base, offset: region.start, row_pitch, slice_pitch };
        let kept = self.side(&place, [width * pixel, height, depth])?;
        let packed = if kept.dense { kept } else { self.scratch(kept) };
        let sides = if layout.kind == ImageKind::D1Array {
            [width, depth, 1]
        } else {
            [width, height, depth]
        };
        let staged = Staged { image, kept, packed, region: sides.map(|side| side as u64) };
        if !kept.dense {
            self.copy_within(kept, packed);
        }
        self.add(image, Wire::BufferToImage(staged.whole()), Data::None);
        Ok(staged)
    }

    fn unstage(&mut self, staged: &Staged) {
        self.add(staged.image, Wire::ImageToBuffer(staged.whole()), Data::None);
        if !staged.kept.dense {
            self.copy_within(staged.packed, staged.kept);
        }
    }
}

impl Staged {
    fn whole(&self) -> ImageBuffer {
        let Side { buffer, offset, .. } = self.packed;
        ImageBuffer { origin: [0; 3], region: self.region, buffer, offset }
    }
}

/// How an image lies in its storage.
struct Layout {
    kind: ImageKind,
    format: ImageFormat,
    extent: [u32; 3],
    pitches: [usize; 2],
}

impl Layout {
    /// The image on the server.
    fn image(&self, region: &Region) -> Result<Arc<Object>, DeviceError> {
        let Self { kind, format, extent: extent @ [width, height, depth], pitches } = *self;
        let (object_type, size, layers) = match kind {
            ImageKind::D1 => (CL_MEM_OBJECT_IMAGE1D, [width, 0, 0], 0),
            ImageKind::D1Buffer => (CL_MEM_OBJECT_IMAGE1D_BUFFER, [width, 0, 0], 0),
            ImageKind::D1Array => (CL_MEM_OBJECT_IMAGE1D_ARRAY, [width, 0, 0], depth),
            ImageKind::D2 => (CL_MEM_OBJECT_IMAGE2D, [width, height, 0], 0),
            ImageKind::D2Array => (CL_MEM_OBJECT_IMAGE2D_ARRAY, [width, height, 0], depth),
            ImageKind::D3 => (CL_MEM_OBJECT_IMAGE3D, extent, 0),
        };
        let buffer = buffer(&region.storage)?;
        let pixels =
            (!buffer.object.session.is_stock()).then(|| buffer.part(region.start, region.size));
        let image = request::Image {
            flags: CL_MEM_READ_WRITE as u32,
            format: [format.order, format.channel_type],
            object_type,
            size,
            layers,
            host_pitches: [0; 2],
            view: pixels
                .as_ref()
                .map(|part| request::View { buffer: part.id, pitches: pitches.map(|n| n as u64) }),
        };
        let view = View::Image { start: region.start, kind, format, extent, pitches };
        Ok(buffer.view(view, || buffer.object.sibling(Body::CreateImage(image), pixels)))
    }
}
