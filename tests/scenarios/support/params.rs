//! Parameter files, made once for each run.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use ff::Field;
use proofyard_filecoin::CircuitId;
use proofyard_groth16::cpu::CpuBackend;
use proofyard_groth16::derived::Derivation;
use proofyard_groth16::setup::{Setup, Trapdoor};
use proofyard_groth16::{Backend, Fr, ParamFile};

use super::command::{proofyard, scratch, succeeds, text};

/// One folder for all tests, since the stock crates read only one. It starts with wpost-2k.
pub fn params() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = scratch().join("params");
        write_fixed("wpost-2k", &folder);
        let_stock_crates_read(&folder);
        folder
    });
    &FOLDER
}

/// wpost-2k and winning-2k. The second is kept out of [`params`], since each node that saw it
/// would warm it.
pub fn params_with_winning() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = folder_with("winning-2k");
        link(&file_name("wpost-2k", "vk"), params(), &folder);
        link(&file_name("wpost-2k", "params"), params(), &folder);
        folder
    });
    &FOLDER
}

/// porep-2k, which is kept out of [`params`] since it takes a while.
pub fn params_with_porep() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| folder_with("porep-2k"));
    &FOLDER
}

/// The same for snap-2k.
pub fn params_with_snap() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| folder_with("snap-2k"));
    &FOLDER
}

/// The stock crates get its key.
fn folder_with(circuit: &str) -> PathBuf {
    let folder = scratch().join(format!("params-with-{circuit}"));
    write_fixed(circuit, &folder);
    link(&file_name(circuit, "vk"), &folder, params());
    folder
}

/// Another wpost-2k than that of [`params`], from `params generate`.
pub fn other_params() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = scratch().join("other-params");
        generate("wpost-2k", &folder);
        folder
    });
    &FOLDER
}

/// A stored job names its parameters. These come from fixed secrets, so that the stores under
/// tests/releases need not bring their own.
fn trapdoor() -> Trapdoor {
    Trapdoor {
        alpha: Fr::from(0x243f_6a88_85a3_08d3),
        beta: Fr::from(0x1319_8a2e_0370_7344),
        gamma: Fr::from(0xa409_3822_299f_31d0),
        delta: Fr::from(0x082e_fa98_ec4e_6c89),
        tau: Fr::from(0x4528_21e6_38d0_1377),
    }
}

/// Has a node's devices make their proofs from those secrets, at no cost.
pub fn with_stand_in(command: &mut Command) -> &mut Command {
    static FILE: LazyLock<PathBuf> = LazyLock::new(|| {
        let Trapdoor { gamma, delta, .. } = trapdoor();
        let ratio = -gamma * delta.invert().unwrap();
        let file = params().with_file_name("stand-in");
        fs::write(&file, ratio.to_bytes_le()).unwrap();
        file
    });
    command.env("PROOFYARD_STAND_IN", &*FILE)
}

fn write_fixed(name: &str, folder: &Path) {
    let circuit = proofyard_filecoin::stock::compile(name.parse().unwrap()).unwrap();
    let setup = Setup::new(&circuit, trapdoor());
    let maker = CpuBackend.point_maker(setup.points()).unwrap();

    fs::create_dir_all(folder).unwrap();
    let params_path = folder.join(file_name(name, "params"));
    let key_path = folder.join(file_name(name, "vk"));
    let key = setup.write(&params_path, &*maker, &|_| {}).unwrap();
    key.write(File::create(key_path).unwrap()).unwrap();
}

/// Writes the derived file of [`params`]'s wpost-2k into a folder, and returns its bytes.
pub fn write_derived(folder: &Path) -> Vec<u8> {
    let circuit = proofyard_filecoin::stock::compile("wpost-2k".parse().unwrap()).unwrap();
    let params = ParamFile::open(&params().join(file_name("wpost-2k", "params"))).unwrap();
    let path = folder.join(file_name("wpost-2k", "derived"));
    let maker = CpuBackend.point_maker(circuit.shape.rows()).unwrap();
    let derivation = Derivation::new(&circuit, &params, &path).unwrap();
    derivation.run_with_trapdoor(trapdoor(), &*maker).unwrap();
    fs::read(path).unwrap()
}

#[allow(unsafe_code)]
fn let_stock_crates_read(folder: &Path) {
    // SAFETY: these tests read the environment only through std, which locks it. The stock crates
    // have no other setting.
    unsafe {
        std::env::set_var("FIL_PROOFS_PARAMETER_CACHE", folder);
        std::env::set_var("FIL_PROOFS_PARENT_CACHE", scratch().join("parents"));
    }
}

/// From fresh secrets, as a user would.
pub fn generate(circuit: &str, folder: &Path) {
    succeeds(proofyard(&["params", "generate", circuit]).args(["--params", text(folder)]));
}

/// Makes a file of one folder appear, whole, in another.
pub fn link(file_name: &str, from: &Path, to: &Path) {
    std::os::unix::fs::symlink(from.join(file_name), to.join(file_name)).unwrap();
}

pub fn file_name(circuit: &str, extension: &str) -> String {
    let circuit: CircuitId = circuit.parse().unwrap();
    format!("{}.{extension}", circuit.file_stem())
}
