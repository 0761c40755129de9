//! Which chunks the library has.

/// Includes a source once.
const ONCE: &str = "once.cl";
/// Includes a source once for the scalar type and once for each vector width.
const EACH_WIDTH: &str = "each_width.cl";

const INTEGERS: &[&str] = &["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"];
const REALS: &[&str] = &["float", "double"];

/// A source in `cl/`, how it is included, and the element types that it is compiled for.
const FAMILIES: &[(&str, &str, &[&[&str]])] = &[
    ("integer", EACH_WIDTH, &[INTEGERS]),
    ("fence", ONCE, &[&["uint"]]),
    ("common", EACH_WIDTH, &[REALS]),
];

/// One source, compiled for one element type.
#[derive(Hash)]
pub struct Chunk {
    family: &'static str,
    element: &'static str,
    /// The file that clang compiles, which includes the source.
    pub driver: &'static str,
}

impl Chunk {
    /// The source, relative to `cl/`.
    pub fn source(&self) -> String {
        format!("{}.cl", self.family)
    }

    /// The name of the bitcode file.
    pub fn file(&self) -> String {
        format!("{}-{}.bc", self.family.replace('/', "-"), self.element)
    }

    /// The macros that the driver expects.
    pub fn defines(&self) -> [String; 2] {
        [format!("-DSOURCE=\"{}\"", self.source()), format!("-DS={}", self.element)]
    }
}

/// Every chunk that is compiled from `cl/`.
pub fn all() -> Vec<Chunk> {
    let chunks = FAMILIES.iter().flat_map(|&(family, driver, elements)| {
        elements.concat().into_iter().map(move |element| Chunk { family, element, driver })
    });
    chunks.collect()
}
