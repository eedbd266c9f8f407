//! Generates the C header, and sets how the shared library links.

use std::env;
use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src/ffi");
    println!("cargo::rerun-if-changed=cbindgen.toml");
    let mut config = cbindgen::Config::from_file("cbindgen.toml")?;
    config.after_includes = Some(format!(
        "\n// The release that this header belongs to. `arcmix_version` gives the library's.\n\
         #define ARCMIX_VERSION_MAJOR {}\n#define ARCMIX_VERSION_MINOR {}\n#define ARCMIX_VERSION_PATCH {}",
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ));
    let header = cbindgen::Builder::new().with_config(config).with_src("src/ffi/mod.rs").generate()?;
    header.write_to_file(PathBuf::from(env::var("OUT_DIR")?).join("arcmix.h"));

    if env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        // Thread-local destructors run at thread exit, which may come after `dlclose`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
    Ok(())
}
