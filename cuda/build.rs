//! Compiles the kernels, once for each curve: for the card with `cuda`, and for the host with `emulator`.

use std::env;
use std::path::PathBuf;
use std::process::Command;

/// Turing to Blackwell. The last one is also embedded as PTX, for later cards.
const DEFAULT_ARCHITECTURES: &str = "75,80,86,89,90,100,120";

const CURVES: [&str; 2] = ["bls12_381", "bn254"];

fn main() {
    println!("cargo:rerun-if-changed=kernels");
    for curve in CURVES {
        if cfg!(feature = "cuda") {
            compile_for_card(curve);
        }
        #[cfg(feature = "emulator")]
        compile_for_host(curve);
    }
}

/// What `field.hpp` looks for.
fn choice_of(curve: &str) -> String {
    format!("-DCURVE_{}", curve.to_uppercase())
}

#[cfg(feature = "emulator")]
fn compile_for_host(curve: &str) {
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(2)
        .flag(choice_of(curve))
        .define("EMULATE", &*format!("proofyard_emulate_{curve}"))
        .file("kernels/emulator.cpp")
        .compile(&format!("emulator_{curve}"));
}

fn setting(name: &str) -> Option<String> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn compile_for_card(curve: &str) {
    let toolkit = PathBuf::from(setting("CUDA_LIBRARY_PATH").unwrap_or("/usr/local/cuda".into()));
    let nvcc = toolkit.join("bin/nvcc");
    // nvidia-smi writes 89 as 8.9.
    let architectures = setting("PROOFYARD_CUDA_ARCHS")
        .unwrap_or(DEFAULT_ARCHITECTURES.into())
        .replace(['.', ' '], "");
    println!("cargo:rustc-env=PROOFYARD_CUDA_ARCHS={architectures}");

    let out = PathBuf::from(env::var("OUT_DIR").expect("set by cargo"));
    let mut command = Command::new(&nvcc);
    command.args(["-std=c++17", "-O3", "-fatbin", "--threads", "0"]);
    command.arg(choice_of(curve)).arg("kernels/device.cu");
    command.arg("-o").arg(out.join(format!("{curve}.fatbin")));
    for arch in architectures.split(',') {
        command.arg(format!("-gencode=arch=compute_{arch},code=sm_{arch}"));
    }
    if let Some(last) = architectures.split(',').next_back() {
        command.arg(format!("-gencode=arch=compute_{last},code=compute_{last}"));
    }
    match command.status() {
        Ok(status) => assert!(status.success(), "{} failed", nvcc.display()),
        Err(cause) => panic!(
            "cannot run {} ({cause}): set CUDA_LIBRARY_PATH to the CUDA toolkit",
            nvcc.display()
        ),
    }
}
