use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=belay");
    let mut files = fs::read_dir("belay/v1")?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<PathBuf>, std::io::Error>>()?;
    files.sort();
    let descriptors = protox::compile(files, ["."])?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    let services = descriptors.file.iter().flat_map(|file| &file.service);
    let names: Vec<_> = services
        .map(|it| format!("belay.v1.{}", it.name()))
        .collect();
    fs::write(out.join("services.rs"), format!("&{names:?}"))?;
    tonic_prost_build::configure()
        // Later releases add kinds of response.
        .enum_attribute(".belay.v1.RunResponse.response", "#[non_exhaustive]")
        .enum_attribute(".belay.v1.RunCrewResponse.response", "#[non_exhaustive]")
        .enum_attribute(
            ".belay.v1.StartProcessResponse.response",
            "#[non_exhaustive]",
        )
        .compile_fds(descriptors)?;
    Ok(())
}
