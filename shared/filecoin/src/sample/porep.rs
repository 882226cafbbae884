use std::collections::BTreeMap;

use proofyard_groth16::Fr;
use proofyard_workload::Result;
use rand::Rng;
use rayon::prelude::*;
use serde_json::json;
use storage_proofs_core::drgraph::BASE_DEGREE;
use storage_proofs_porep::stacked::TOTAL_PARENTS;

use super::sparse::{SparseTree, random_node};
use crate::commit1::{ChallengeProof, Column, ColumnProof, ColumnProofs, Commit1, LabelProof};
use crate::merkle::{Node, Opening, Step};
use crate::request::{self, Request};
use crate::stock::{self, Family};
use crate::trace::path::Hash;
use crate::trace::porep::{label, layer_parents};
use crate::trace::{Inputs, sha256};
use crate::{SectorSize, registered};

pub fn job(size: SectorSize, miner: u64, rng: &mut impl Rng) -> Result<Request> {
    let (proof, sector) = (registered::interactive_seal(size), rng.gen_range(1..1_000_000));
    // The challenges depend on comm_d, so its tree cannot be sparse. With one value in every node, each level has one hash.
    let next_level = |&node: &Fr| Some(Hash::Sha256.of(&mut Inputs::default(), &[node, node]));
    let data: Vec<Fr> =
        std::iter::successors(Some(random_node(rng)), next_level).take(size.data_arities().len() + 1).collect();
    let mut commit1 = Commit1 {
        registered_proof: json!(proof),
        vanilla_proofs: BTreeMap::new(),
        comm_r: Node::default(),
        comm_d: data[data.len() - 1].into(),
        replica_id: Node::default(),
        seed: Node(rng.r#gen()),
        ticket: Node(rng.r#gen()),
    };
    commit1.replica_id = stock::replica_id(&proof.as_v1_config(), miner, sector, &commit1);
    let partitions = stock::porep_challenges(size, &commit1)?;

    let replica = SparseReplica::new(size, data, commit1.replica_id, partitions.concat(), rng);
    commit1.comm_r =
        Hash::Poseidon.of(&mut Inputs::default(), &[replica.column_tree.root, replica.replica_tree.root]).into();
    let proofs = partitions.iter().map(|families| families.iter().map(|family| replica.answer(family)).collect());
    commit1.vanilla_proofs.insert(format!("StackedDrg{}V1", size.long_name()), proofs.collect());
    Ok(Request {
        kind: Some("porep".into()),
        registered_proof: Some(json!(proof)),
        sector_number: Some(sector),
        vanilla_proof: Some(request::encode(&serde_json::to_vec(&commit1).expect("plain data serialises"))),
        ..Request::default()
    })
}

/// Each touched node's label in every layer.
type Columns = BTreeMap<u64, Vec<Fr>>;

fn hashed_parents(columns: &Columns, parents: &[u32], layer: usize) -> Vec<Fr> {
    layer_parents(&parents.iter().map(|&parent| columns[&parent.into()].clone()).collect::<Vec<_>>(), layer)
}

struct SparseReplica {
    size: SectorSize,
    /// The one value on each level of the data tree.
    data: Vec<Fr>,
    columns: Columns,
    column_tree: SparseTree,
    replica_tree: SparseTree,
}

impl SparseReplica {
    fn new(size: SectorSize, data: Vec<Fr>, replica_id: Node, mut families: Vec<Family>, rng: &mut impl Rng) -> Self {
        let touched =
            families.iter().flat_map(|(node, parents)| parents.iter().map(|&parent| parent.into()).chain([*node]));
        let mut columns: Columns =
            touched.map(|node| (node, (0..size.layers()).map(|_| random_node(rng)).collect())).collect();
        // One challenged node may be a parent of another, so label them in the order of sealing.
        families.sort();
        let sink = &mut Inputs::default();
        let replica_id = sha256::unpack(sink, replica_id.scalar().expect("254 bits fit the field"));
        for (layer, (node, parents)) in
            (0..size.layers()).flat_map(|layer| families.iter().map(move |family| (layer, family)))
        {
            let value = label(sink, replica_id, layer, *node, &hashed_parents(&columns, parents, layer));
            columns.entry(*node).and_modify(|column| column[layer] = value);
        }

        let hashes = columns
            .par_iter()
            .map(|(&node, column)| (node, Hash::Poseidon.of(&mut Inputs::default(), column)))
            .collect();
        let encoded = families.iter().map(|(node, _)| (*node, columns[node][size.layers() - 1] + data[0])).collect();
        let [column_tree, replica_tree] =
            [hashes, encoded].map(|leaves| SparseTree::over(leaves, Hash::Poseidon, size.replica_arities(), rng));
        Self { size, data, columns, column_tree, replica_tree }
    }

    fn answer(&self, &(node, ref parents): &Family) -> ChallengeProof {
        let column = |&index: &u32| ColumnProof {
            column: Column {
                index,
                rows: self.columns[&index.into()].iter().map(|&row| row.into()).collect(),
                marker: (),
            },
            inclusion_proof: self.column_tree.open(index.into()).into_replica_tree(self.size),
        };
        let labeling = |layer: usize| {
            let parents = hashed_parents(&self.columns, parents, layer).into_iter().cycle().take(TOTAL_PARENTS);
            LabelProof { parents: parents.map(Node::from).collect(), layer_index: layer as u32 + 1, node }
        };
        let (&root, levels) = self.data.split_last().expect("a tree has a root");
        let steps =
            levels.iter().zip(0..).map(|(&twin, level)| Step { hashes: vec![twin.into()], index: node >> level & 1 });
        ChallengeProof {
            comm_d_proofs: Opening { leaf: levels[0].into(), root: root.into(), steps: steps.collect() }
                .into_single_tree(),
            comm_r_last_proof: self.replica_tree.open(node).into_replica_tree(self.size),
            replica_column_proofs: ColumnProofs {
                c_x: column(&(node as u32)),
                drg_parents: parents[..BASE_DEGREE].iter().map(column).collect(),
                exp_parents: parents[BASE_DEGREE..].iter().map(column).collect(),
            },
            labeling_proofs: (0..self.size.layers()).map(labeling).collect(),
            encoding_proof: labeling(self.size.layers() - 1),
        }
    }
}
