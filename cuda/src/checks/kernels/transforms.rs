//! The NTT, on both curves.

use halo2curves::bn256;
use proofyard_circom::curve::root_of_unity as circom_root;
use proofyard_groth16::cpu;
use proofyard_groth16::domain::{root_of_unity, twiddles_from};

use super::{Rig, awkward_scalar, montgomery};
use crate::kernels::ScalarField;
use crate::ntt::Ntt;

fn check_transforms<S: ScalarField>(rig: &mut Rig, bits: u32, block: usize, root: fn(u32) -> S) {
    let ntt = Ntt::with_roots(&mut rig.staging, bits, rig.gpu.tuning().twiddle_bits, root).unwrap();
    let table = twiddles_from(bits, 0, root);
    let mut values: Vec<S> = (0..1 << bits)
        .map(|_| awkward_scalar(&mut rig.rng))
        .collect();
    let mut vector = rig.staging.upload_new(&montgomery(&values)).unwrap();
    let stream = rig.timeline.stream();

    let forward = stream.scope(|scope| ntt.forward(scope, &mut scope.write(&mut vector), block));
    forward.unwrap();
    cpu::ntt::forward(&mut values, block, &table);
    let ours = rig.staging.download_new(&vector).unwrap();
    assert!(
        ours == montgomery(&values),
        "forward, 2^{bits}, block {block}"
    );

    let inverse = stream.scope(|scope| ntt.inverse(scope, &mut scope.write(&mut vector), block));
    inverse.unwrap();
    cpu::ntt::inverse(&mut values, block, &table);
    let ours = rig.staging.download_new(&vector).unwrap();
    assert!(
        ours == montgomery(&values),
        "inverse, 2^{bits}, block {block}"
    );
}

#[test]
fn transforms_match_the_cpu() {
    for mut rig in Rig::each() {
        // 2^20 is the least that takes three passes. It is too slow on the emulator, or through a
        // tiny buffer.
        let is_quick = cfg!(feature = "cuda") && !rig.is_tiny();
        for bits in (0..=11).chain([13]).chain(is_quick.then_some(20)) {
            for block in [0, 1] {
                check_transforms(&mut rig, bits, block, root_of_unity);
                check_transforms(&mut rig, bits, block, circom_root::<bn256::Fr>);
            }
        }
    }
}
