//! A verifier that shares no arithmetic with the prover, and reads only snarkjs's JSON.

use ark_ec::bls12::Bls12;
use ark_ec::bn::Bn;
use ark_ec::pairing::Pairing;
use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use ark_ff::{Field, One, Zero};
use proofyard_circom::ProofJson;
use serde_json::Value;

pub fn accepts(key: &Value, proof: &ProofJson) -> bool {
    assert_eq!(proof.proof["protocol"], "groth16");
    assert_eq!(proof.proof["curve"], key["curve"]);
    match key["curve"].as_str().unwrap() {
        "bn128" => accepts_on::<Bn<ark_bn254::Config>, _, _>(key, proof),
        "bls12381" => accepts_on::<Bls12<ark_bls12_381::Config>, _, _>(key, proof),
        other => panic!("no curve is called {other}"),
    }
}

fn accepts_on<E, G1, G2>(key: &Value, ProofJson { proof, public }: &ProofJson) -> bool
where
    E: Pairing<G1Affine = Affine<G1>, G2Affine = Affine<G2>>,
    G1: SWCurveConfig,
    G2: SWCurveConfig,
{
    let public = public.as_array().unwrap();
    assert_eq!(key["nPublic"], public.len());
    let mut inputs = point::<G1>(&key["IC"][0]);
    for (index, value) in public.iter().enumerate() {
        let term = point::<G1>(&key["IC"][index + 1]) * element::<G1::ScalarField>(value);
        inputs = (term + inputs).into();
    }
    let in_g1 = [
        -point::<G1>(&proof["pi_a"]),
        point(&key["vk_alpha_1"]),
        inputs,
        point(&proof["pi_c"]),
    ];
    let in_g2 = [
        &proof["pi_b"],
        &key["vk_beta_2"],
        &key["vk_gamma_2"],
        &key["vk_delta_2"],
    ];
    E::multi_pairing(in_g1, in_g2.map(point::<G2>)).0.is_one()
}

/// `Affine::new` panics unless it is in the group.
fn point<G: SWCurveConfig>(json: &Value) -> Affine<G> {
    let [x, y, z] = [0, 1, 2].map(|index| element::<G::BaseField>(&json[index]));
    if z.is_zero() {
        return Affine::identity();
    }
    assert!(z.is_one());
    Affine::new(x, y)
}

fn element<F: Field>(json: &Value) -> F {
    let parts = json
        .as_array()
        .map_or(std::slice::from_ref(json), Vec::as_slice);
    let parse = |part: &Value| part.as_str().unwrap().parse().ok().unwrap();
    F::from_base_prime_field_elems(parts.iter().map(parse)).unwrap()
}
