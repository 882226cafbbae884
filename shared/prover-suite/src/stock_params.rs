//! bellperson's generator, prover and verifier.

use std::fs;
use std::path::PathBuf;

use bellperson::groth16::{self, Parameters, Proof};
use blstrs::{Bls12, G1Projective, G2Projective};
use ff::Field;
use group::Group;
use proofyard_groth16::cpu::CpuBackend;
use proofyard_groth16::derived::Derivation;
use proofyard_groth16::setup::{Setup, Trapdoor};
use proofyard_groth16::{Backend, Blinding, Circuit, Fr, ParamFile, ProofBytes, Sums};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;

/// Blinding factors that a test can repeat.
pub fn blinding(seed: u64) -> Blinding {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    Blinding {
        r: Fr::random(&mut rng),
        s: Fr::random(&mut rng),
    }
}

/// Parameters from bellperson's own generator.
pub struct StockParams {
    pub params: Parameters<Bls12>,
    pub path: PathBuf,
    pub trapdoor: Trapdoor,
    _folder: TempDir,
}

impl StockParams {
    pub fn generate(circuit: impl bellperson::Circuit<Fr>, seed: u64) -> Self {
        let trapdoor = Trapdoor::random(ChaCha8Rng::seed_from_u64(seed));
        let params = groth16::generate_parameters(
            circuit,
            G1Projective::generator(),
            G2Projective::generator(),
            trapdoor.alpha,
            trapdoor.beta,
            trapdoor.gamma,
            trapdoor.delta,
            trapdoor.tau,
        )
        .unwrap();
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("stock.params");
        let mut bytes = Vec::new();
        params.write(&mut bytes).unwrap();
        fs::write(&path, bytes).unwrap();
        Self {
            params,
            path,
            trapdoor,
            _folder: folder,
        }
    }

    pub fn open(&self) -> ParamFile {
        ParamFile::open(&self.path).unwrap()
    }

    pub fn derived_path(&self) -> PathBuf {
        self.path.with_extension("derived")
    }

    /// With a derived file that comes from the secrets, which is quick.
    pub fn open_derived(&self, circuit: &Circuit) -> ParamFile {
        let params = self.open();
        let derivation = Derivation::new(circuit, &params, &self.derived_path()).unwrap();
        let maker = CpuBackend.point_maker(1).unwrap();
        params.with_derived(
            derivation
                .run_with_trapdoor(self.trapdoor, &*maker)
                .unwrap(),
        )
    }

    /// Our generator, from the same secrets, must write the same file.
    pub fn assert_regenerated(&self, backend: &dyn Backend, circuit: &Circuit) {
        let setup = Setup::new(circuit, self.trapdoor);
        let path = self.path.with_file_name("ours.params");
        let maker = backend.point_maker(setup.points()).unwrap();
        let key = setup.write(&path, &*maker, &|_| {}).unwrap();
        assert!(key == self.params.vk, "keys differ for {:?}", circuit.shape);
        let is_same = fs::read(path).unwrap() == fs::read(&self.path).unwrap();
        assert!(is_same, "files differ for {:?}", circuit.shape);
    }

    pub fn prove(
        &self,
        circuit: impl bellperson::Circuit<Fr> + Send,
        Blinding { r, s }: Blinding,
    ) -> Vec<u8> {
        let proof = groth16::create_proof(circuit, &self.params, r, s).unwrap();
        let mut bytes = Vec::new();
        proof.write(&mut bytes).unwrap();
        bytes
    }

    pub fn accepts(&self, inputs: &[Fr], proof: &ProofBytes) -> bool {
        let key = groth16::prepare_verifying_key(&self.params.vk);
        groth16::verify_proof(&key, &Proof::read(&proof[..]).unwrap(), inputs).unwrap()
    }

    /// The sums must give the bytes of bellperson's proof. Without b_g1 they can do so only for r =
    /// 0.
    #[track_caller]
    pub fn assert_same_proof(
        &self,
        circuit: impl bellperson::Circuit<Fr> + Send,
        sums: &Sums,
        case: &str,
    ) {
        let mut blinding = blinding(1);
        if sums.b_g1.is_identity().into() {
            blinding.r = Fr::ZERO;
        }
        let ours = sums.blind(&self.params.vk, blinding);
        assert_eq!(ours[..], self.prove(circuit, blinding), "{case}");
    }
}
