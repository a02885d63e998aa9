use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::report::{Phase, Progress, ProgressListener};
use crate::base::ErrorKind;
use crate::source::Source;
use crate::tests::{Fixture, add_up, batch, upsert};

#[derive(Default)]
struct Phases(Mutex<Vec<Phase>>);

#[async_trait]
impl ProgressListener for Phases {
    async fn report(&self, progress: Progress) {
        let mut phases = self.0.lock().unwrap();
        phases.push(progress.phase);
        phases.dedup();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_stops_before_the_write_with_the_counts_of_a_real_one() {
    for merge in [upsert, add_up] {
        let fixture = Fixture::new([(1, 10), (2, 20)]).await;
        let source = || Source::batches(vec![batch((2..100_000).map(|id| (id, 1)))]);
        let (dry, real) = (Arc::new(Phases::default()), Arc::new(Phases::default()));

        let counted = merge(&fixture.table)
            .progress(Arc::clone(&dry) as _)
            .dry_run(source())
            .await
            .unwrap();
        assert_eq!((fixture.data_files(), counted.version), (1, 2));
        let done = merge(&fixture.table)
            .progress(Arc::clone(&real) as _)
            .execute_source(source())
            .await
            .unwrap();

        assert_eq!(counted.rows, done.rows);
        let all = [
            Phase::Read,
            Phase::Match,
            Phase::Decide,
            Phase::Write,
            Phase::Commit,
        ];
        assert_eq!(*dry.0.lock().unwrap(), all[..3]);
        assert_eq!(*real.0.lock().unwrap(), all);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refusal_after_files_were_written_removes_them() {
    let fixture = Fixture::new([(-1, 0)]).await;
    let merge = upsert(&fixture.table)
        .when_not_matched_by_source_delete(None)
        .max_deleted_rows(0);

    let refusal = merge
        .parallelism(1)
        .execute_batches(vec![batch((0..100_000).map(|id| (id, 1)))])
        .await
        .unwrap_err();

    assert_eq!(
        (refusal.kind(), fixture.data_files()),
        (ErrorKind::Aborted, 1)
    );
}
