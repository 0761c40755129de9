//! Results whose size only the kernel finds out. One launch stores Collatz sequences in the
//! device's heap, and a later one hands them to a Rust closure and frees them.
//!
//! `cargo run --release -p weft-cl --example sequences -- target/release/libweft.so`

use std::error::Error;
use std::sync::mpsc;
use weft_cl::{Context, Platform, Range};

const SOURCE: &str = "
    #include <assert.h>
    void deliver(global const ulong *sequence, ulong length);

    ulong after(ulong n) { return n % 2 ? 3 * n + 1 : n / 2; }

    kernel void store(global ulong *blocks) {
        ulong first = get_global_id(0) + 1, length = 1;
        for (ulong n = first; n != 1; n = after(n)) length++;
        global ulong *block = weft_malloc((1 + length) * sizeof(ulong));
        assert(block != 0);
        block[0] = length;
        for (ulong i = 1, n = first; i <= length; i++, n = after(n)) block[i] = n;
        blocks[get_global_id(0)] = (ulong)block;
    }

    kernel void collect(global ulong *blocks) {
        global ulong *block = (global ulong *)blocks[get_global_id(0)];
        deliver(block + 1, block[0]);
        weft_free(block);
    }";

const COUNT: usize = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    let driver = std::env::args_os().nth(1).ok_or("usage: sequences PATH/libweft.so")?;
    let devices = Platform::open(driver)?.remove(0).devices()?;
    let context = Context::new(devices.first().ok_or("there is no device")?)?;

    let (sender, sequences) = mpsc::channel();
    context.register("deliver", "oneway void(in ulong s[n], ulong n)", move |arguments, _| {
        // SAFETY: the signature makes it an array of that type.
        let sequence = unsafe { arguments[0].elements::<u64>() };
        sender.send(sequence.to_vec()).is_err().into()
    })?;

    let (program, queue) = (context.build(SOURCE, "")?, context.queue(0)?);
    let blocks = context.buffer(0, 8 * COUNT)?;
    for name in ["store", "collect"] {
        queue.run(&program.kernel(name)?, &[&blocks], Range::new([COUNT]))?;
    }
    queue.finish()?;

    let longest = sequences.try_iter().max_by_key(Vec::len).ok_or("nothing was delivered")?;
    let (first, peak) = (longest[0], longest.iter().max().unwrap_or(&1));
    println!("The longest starts at {first}, has {} numbers and reaches {peak}", longest.len());
    Ok(())
}
