//! What every store must provide, and the formats that must open in it.

use proofyard_queue::{Filter, Queue};
use proofyard_store::{Batch, Ends, Store};
use proofyard_types::{Class, State, Tenant};
use serde_json::Value;

use crate::support::*;

pub fn values_members_and_counters_change_together(store: impl Store) {
    let keys = ["key".to_owned(), "absent".into()];
    // Makes the value a byte longer, and lists its length before that.
    let mut append = |found: &[Option<Vec<u8>>], _| {
        let length = found[0].as_ref().map(Vec::len);
        let value = vec![0xff; length.map_or(0, |length| length + 1)];
        Ok(Some(Batch {
            write: vec![("key".into(), Some(value))],
            list: vec![
                ("index".into(), format!("{length:?}")),
                ("index2".into(), "other".into()),
            ],
            count: vec![("sum".into(), -2)],
            ..Batch::default()
        }))
    };
    store.transact(&keys, &mut append).unwrap();
    assert_eq!(
        store.get(&keys).unwrap(),
        [Some(vec![]), None],
        "an empty value is not an absent one"
    );
    in_parallel(3, || store.transact(&keys, &mut { append }).unwrap());
    assert_eq!(store.get(&keys).unwrap(), [Some(vec![0xff; 3]), None]);
    assert_eq!(store.counters().unwrap()["sum"], -8);

    let indexes = ["index".to_owned(), "empty".into()];
    let all = store.members(&indexes, "", usize::MAX).unwrap();
    assert_eq!(all, [&["None", "Some(0)", "Some(1)", "Some(2)"][..], &[]]);
    assert_eq!(store.members(&indexes, "None", 1).unwrap()[0], ["Some(0)"]);
    let ends = all.iter().map(|members| Ends {
        first: members.iter().take(1).cloned().collect(),
        last: members.last().cloned(),
    });
    assert_eq!(store.ends(&indexes, 1).unwrap(), Vec::from_iter(ends));
}

pub fn a_newer_format_is_refused(store: impl Store + 'static) {
    let batch = Batch {
        write: vec![("format".into(), Some(b"3".into()))],
        ..Batch::default()
    };
    store.commit(batch).unwrap();
    let error = Queue::open(store, LEASE).err().unwrap();
    assert!(error.to_string().contains("format 3"), "{error}");
}

/// What format 1 wrote must open in every later version, and go on to its end.
pub fn a_store_in_format_1_is_read(store: impl Store + 'static) {
    store
        .transact(&["format".into()], &mut |_, _| Ok(Some(format_1())))
        .unwrap();
    let queue = queue_on(store);
    queue.upgrade().unwrap();
    assert_eq!(queue.outstanding(Class::Normal).unwrap().len(), 1);
    let filter = Filter {
        tenant: Some(Tenant::default()),
        state: Some(State::Running),
        miner_id: Some(1000),
        label: Some("a".into()),
        ..Filter::default()
    };
    let id = queue.list(&filter, "", 1).unwrap().jobs[0].id;
    assert_eq!(submit(&queue, "ab", 0, 1).id, id);
    queue.expire_leases(queue.now().unwrap()).unwrap();
    finish_next_partition(&queue);
    assert_eq!(queue.job(id).unwrap().proof(), Some(b"\x07x".into()));
    assert_nothing_is_left(&queue);
}

fn format_1() -> Batch {
    let stored: Value = serde_json::from_str(include_str!("../support/format-1.json")).unwrap();
    let entries = |part: &str| stored[part].as_object().unwrap().clone().into_iter();
    let text = |value: Value| value.as_str().map_or(value.to_string(), Into::into);
    Batch {
        write: entries("values")
            .map(|(key, value)| (key, Some(text(value).into())))
            .collect(),
        list: entries("indexes")
            .map(|(index, member)| (index, text(member)))
            .collect(),
        count: entries("tallies")
            .map(|(name, count)| (name, count.as_i64().unwrap()))
            .collect(),
        ..Batch::default()
    }
}
