//! One suite, run on each store.

mod claims;
mod contract;
mod deadlines;
mod jobs;
mod listing;
#[cfg(feature = "redis-tests")]
mod redis_faults;
#[cfg(feature = "redis-tests")]
#[path = "../support/redis_server.rs"]
mod redis_server;
mod support;
mod tenants;

/// Makes a test of each function, on what the module's `open` gives.
macro_rules! suite {
    ($($module:ident::$test:ident,)+) => {
        $(#[test]
        fn $test() {
            let (_home, store) = open();
            crate::$module::$test(store);
        })*
    };
    () => {
        suite! {
            claims::a_deleted_record_does_not_block_its_lane,
            claims::a_lapsed_synth_nodes_assignment_goes_back_to_synthesis,
            claims::a_submission_wakes_its_lane_and_no_other,
            claims::an_express_job_is_leased_for_a_second_only,
            claims::lapsed_work_returns_and_released_work_costs_nothing,
            claims::racing_coordinators_claim_each_job_once,
            claims::racing_workers_claim_each_partition_once,
            claims::work_goes_by_priority_then_age,
            contract::a_newer_format_is_refused,
            contract::a_store_in_format_1_is_read,
            contract::values_members_and_counters_change_together,
            deadlines::a_live_winning_post_goes_before_fifty_stale_ones,
            deadlines::a_passed_deadline_fails_its_job_and_frees_its_work,
            deadlines::an_earlier_deadline_goes_first,
            deadlines::the_same_content_keeps_the_later_deadline,
            jobs::a_retry_keeps_verified_partitions,
            jobs::a_users_witness_goes_however_its_job_ends,
            jobs::ended_jobs_are_purged_whole,
            jobs::endings_are_counted_by_when_they_fell,
            jobs::only_its_own_kind_counts_against_an_express_job,
            jobs::racing_submissions_make_one_job,
            listing::a_whole_id_finds_its_job_without_paging,
            listing::jobs_are_listed_newest_first_by_page_and_filter,
            tenants::a_full_backlog_has_room_for_a_tenant_that_did_not_fill_it,
            tenants::a_quota_holds_in_a_burst_and_spares_posts,
            tenants::each_has_its_own_jobs_and_pages,
            tenants::two_jobs_do_not_wait_for_a_thousand,
            tenants::usage_counts_each_job_once_and_outlives_it,
            tenants::weights_share_out_card_time,
        }
    };
}

mod embedded {
    use proofyard_store::{Batch, EmbeddedStore, SECRET_PREFIX, Store};

    fn open() -> (tempfile::TempDir, EmbeddedStore) {
        let folder = tempfile::tempdir().unwrap();
        let store = EmbeddedStore::open(&folder.path().join("store")).unwrap();
        (folder, store)
    }

    suite!();

    #[test]
    fn a_secret_outlasts_a_restart_and_a_stray_one_does_not() {
        let (folder, store) = open();
        let keys = ["kept", "stray"].map(|name| format!("{SECRET_PREFIX}{name}"));
        let batch = Batch {
            write: vec![(keys[0].clone(), Some(b"value".into()))],
            ..Batch::default()
        };
        store.commit(batch).unwrap();
        let stray = folder.path().join("store.secrets").join(&keys[1]);
        std::fs::write(&stray, "left by a crash").unwrap();
        drop(store);

        let store = EmbeddedStore::open(&folder.path().join("store")).unwrap();
        assert_eq!(store.get(&keys).unwrap(), [Some(b"value".into()), None]);
        assert!(!stray.exists());
    }
}

#[cfg(feature = "redis-tests")]
macro_rules! redis_suite {
    ($name:ident, $program:literal) => {
        mod $name {
            use proofyard_store::RedisStore;

            use crate::redis_server::RedisServer;

            fn open() -> (RedisServer, RedisStore) {
                let server = RedisServer::of($program, &[]);
                let store = RedisStore::connect(&server.url, None).unwrap();
                (server, store)
            }

            suite!();
        }
    };
}

#[cfg(feature = "redis-tests")]
redis_suite!(on_redis, "redis-server");
#[cfg(feature = "valkey-tests")]
redis_suite!(on_valkey, "valkey-server");
