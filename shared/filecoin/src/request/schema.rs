//! A request as the API's description has it: all the fields, and those that each kind must have.

use proofyard_workload::Schema;
use utoipa::PartialSchema;
use utoipa::openapi::{AllOfBuilder, ObjectBuilder, OneOfBuilder, Type};

use super::body::JobBody;
use crate::kinds::job::required_fields;
use crate::types::circuit_id::Kind;

fn of_kind(kind: Kind) -> ObjectBuilder {
    let name = ObjectBuilder::new()
        .schema_type(Type::String)
        .enum_values(Some([kind.name()]));
    let mut job = ObjectBuilder::new()
        .title(Some(kind.name()))
        .property("kind", name)
        .required("kind");
    for &field in required_fields(kind) {
        job = job.required(field);
    }
    job
}

pub fn of_any_kind() -> Schema {
    let mut kinds = OneOfBuilder::new();
    for kind in Kind::ALL {
        kinds = kinds.item(of_kind(kind));
    }
    AllOfBuilder::new()
        .item(JobBody::schema())
        .item(kinds)
        .into()
}

#[cfg(test)]
mod tests {
    use proofyard_workload::Code;

    use super::*;
    use crate::{CircuitId, SectorSize, parameters_of, sample};

    #[test]
    fn the_required_fields_are_those_without_which_a_job_is_refused() {
        for kind in Kind::ALL {
            let size = SectorSize::KiB2;
            let body = sample(CircuitId { kind, size }, 1, None).unwrap();
            let job: serde_json::Map<_, _> = serde_json::from_slice(&body).unwrap();
            let required = required_fields(kind);
            assert!(required.iter().all(|field| job.contains_key(*field)));
            for field in job.keys().filter(|field| *field != "kind") {
                let mut rest = job.clone();
                rest.remove(field);
                let refusal = parameters_of(&serde_json::to_vec(&rest).unwrap()).err();
                let code = refusal.map(|refusal| refusal.code);
                let expected = required
                    .contains(&field.as_str())
                    .then_some(Code::MissingField);
                assert_eq!(code, expected, "{field} of {kind:?}");
            }
        }
    }
}
