//! The arguments and in-memory files that clang gets.

use weft_kernel::language::{EXTENSIONS, FEATURES};
use weft_kernel::options::{CompileOptions, Standard};
use weft_kernel::protocol::Source;
use weft_llvm::clang::{self, BASE_HEADER, Outcome};

/// The in-memory folder of the program and its headers, so that `#include "x"` looks there first.
const FOLDER: &str = "/<weft>/";
const PROGRAM: &str = "/<weft>/<source>";

/// `-O2` with no passes gives IR that is fit to be optimised later. Kernels in the wild pun types
/// and pass variables that are not set, so nothing may be concluded from either.
const FIXED: &str = "-triple spir64-unknown-unknown -x cl -O2 -disable-llvm-passes \
    -disable-llvm-verifier -discard-value-names -relaxed-aliasing -no-enable-noundef-analysis \
    -ffp-contract=on -fno-builtin -cl-kernel-arg-info -finclude-default-header \
    -fdeclare-opencl-builtins -nostdsysteminc -nobuiltininc -internal-isystem /<weft>/<system> \
    -ferror-limit 50 -fbracket-depth 2048 -D__OPENCL_VERSION__=300 -I/<weft>";

/// Warnings in the compilers that most kernels were written for, and errors in this clang.
const LENIENT: [&str; 3] = ["implicit-int", "incompatible-pointer-types", "int-conversion"];

pub fn run(source: &Source) -> Outcome {
    let mut files = vec![
        (PROGRAM.into(), source.text.as_slice()),
        (format!("{FOLDER}<system>/opencl-c-base.h").into(), BASE_HEADER),
    ];
    files.extend(source.headers.iter().map(|header| {
        let folder = if header.name.starts_with(b"/") { "" } else { FOLDER };
        ([folder.as_bytes(), &header.name].concat(), header.text.as_slice())
    }));
    let mut outcome = clang::compile(&arguments(&source.options), &files);
    outcome.log = outcome.log.replace(FOLDER, "");
    outcome.paths.retain(|path| !path.starts_with(FOLDER.trim_end_matches('/').as_bytes()));
    outcome
}

fn arguments(options: &CompileOptions) -> Vec<Vec<u8>> {
    let standard = match options.standard {
        Standard::V1_0 => "1.0",
        Standard::V1_1 => "1.1",
        Standard::V1_2 => "1.2",
        Standard::V2_0 => "2.0",
        Standard::V3_0 => "3.0",
    };
    let enabled: Vec<&str> = EXTENSIONS.iter().chain(FEATURES).copied().collect();
    let mut ours: Vec<String> = FIXED.split_whitespace().map(String::from).collect();
    ours.push(format!("-cl-std=CL{standard}"));
    ours.push(format!("-cl-ext=-all,+{}", enabled.join(",+")));
    if !options.arguments.iter().any(|argument| argument == b"-Werror") {
        ours.extend(LENIENT.map(|warning| format!("-Wno-error={warning}")));
    }
    let ours = ours.into_iter().map(String::into_bytes);
    ours.chain(options.arguments.iter().cloned()).chain(["-I.".into(), PROGRAM.into()]).collect()
}
