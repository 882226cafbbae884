//! `params derive`, which makes the files of the derivative form.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;
use proofyard_filecoin::params::DerivedState;
use proofyard_filecoin::{CircuitId, ParamStore};
use proofyard_groth16::derived::DerivedFile;

use crate::flags::{BackendFlag, DataFlag, DeviceName, ParamFlags, Selection};
use crate::terminal::{byte_bar, note, percent_bar, print};

/// Without a terminal, it prints a line after each so many percent.
const PERCENT_PER_LINE: u64 = 5;

/// The arguments of `params derive`.
#[derive(Args)]
pub struct Derive {
    /// Such as porep-32g or snap-32g
    #[arg(required = true, value_name = "CIRCUIT")]
    circuits: Vec<CircuitId>,
    #[command(flatten)]
    params: ParamFlags,
    #[command(flatten)]
    data: DataFlag,
    #[command(flatten)]
    backend: BackendFlag,
    /// The card to work on, by its number or UUID [default: the first]
    #[arg(long, value_name = "DEVICE")]
    device: Option<DeviceName>,
}

impl Derive {
    pub fn run(self) -> Result<()> {
        let store = self.params.store(self.data.cache());
        let backend = self.backend.backend()?;
        let device = Selection::of(self.device.as_slice(), &*backend)?.ordinals[0];
        for &circuit in &self.circuits {
            if let Some(file) = sound_file(&store, circuit) {
                print(format!(
                    "{circuit}: already there, {}",
                    file.path().display()
                ));
                continue;
            }
            if self.backend.is_cpu() {
                note("Deriving on the CPU: a circuit for 32 GiB sectors would take days.");
            }
            let started = Instant::now();
            let path = store
                .derive(circuit, &*backend, device, &progress(circuit))
                .with_context(|| format!("cannot derive {circuit}"))?;
            let seconds = started.elapsed().as_secs();
            print(format!(
                "{circuit}: derived in {seconds} s, {}",
                path.display()
            ));
        }
        Ok(())
    }
}

/// Reads it whole, since disks rot without changing a file's times.
pub fn check(store: &ParamStore, circuit: CircuitId) -> Result<Option<DerivedFile>> {
    match store.derived_state(circuit) {
        DerivedState::Good(file) | DerivedState::NotChecked(file) => {
            let bar = byte_bar(format!("checking {circuit} .derived"), file.bytes());
            store.check_derived(&file, &|bytes| bar.inc(bytes))?;
            Ok(Some(file))
        }
        DerivedState::Unusable(reason) => anyhow::bail!(reason),
        _ => Ok(None),
    }
}

fn sound_file(store: &ParamStore, circuit: CircuitId) -> Option<DerivedFile> {
    let checked = check(store, circuit);
    checked
        .inspect_err(|error| note(format!("{circuit}: {error:#}")))
        .ok()?
}

fn progress(circuit: CircuitId) -> impl Fn(u64, u64) + Sync {
    let bar = percent_bar(format!("deriving {circuit}"));
    let done = AtomicU64::new(0);
    move |steps, total| {
        let before = done.fetch_add(steps, Relaxed);
        let [then, now] = [before, before + steps].map(|done| 100 * done / total);
        bar.inc(now - then);
        if bar.is_hidden() && now / PERCENT_PER_LINE > then / PERCENT_PER_LINE {
            note(format!(
                "deriving {circuit}: {now}% after {} s",
                bar.elapsed().as_secs()
            ));
        }
    }
}
