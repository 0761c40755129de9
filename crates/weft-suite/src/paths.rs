//! Where the tests find the product and keep their files.

use std::path::PathBuf;
use std::{env, fs};

/// The file `name` in the current profile's folder, such as `target/release/weft`.
pub fn built(name: &str) -> PathBuf {
    let test = env::current_exe().expect("the test binary has a path");
    test.ancestors().nth(2).expect("the test binary lies in <profile>/deps").join(name)
}

/// The library of the driver under test.
pub fn driver() -> PathBuf {
    env::var_os("WEFT_TEST_DRIVER").map_or_else(|| built("libweft.so"), PathBuf::from)
}

/// An empty folder under `target/`. No two tests may give the same `name`.
pub fn scratch(name: &str) -> PathBuf {
    let folder = built("scratch").join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).expect("an old scratch folder can be removed");
    }
    fs::create_dir_all(&folder).expect("a scratch folder can be made");
    folder
}
