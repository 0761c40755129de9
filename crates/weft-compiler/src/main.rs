//! The compiler process. The driver starts it and sends it requests.

use std::io;
use weft_kernel::frame;

/// Clang and the vectoriser recurse as deep as programs nest. The pages are touched on demand.
const STACK_BYTES: usize = 1 << 30;

fn main() -> io::Result<()> {
    let server = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(serve)?;
    server.join().unwrap_or_else(|_| Err(io::Error::other("the compiler failed")))
}

fn serve() -> io::Result<()> {
    loop {
        match frame::read(&mut io::stdin().lock()) {
            Ok(request) => frame::write(&mut io::stdout().lock(), &weft_compiler::answer(request))?,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            Err(error) => return Err(error),
        }
    }
}
