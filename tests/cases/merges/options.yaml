- name: skipUnchanged writes only rows that differ, NULLs included
  table: {columns: {id: int64, v: int64}, rows: [[1, 10], [2, null], [3, 30], [4, null]]}
  source: [[1, 10], [2, null], [3, null], [4, 40]]
  merge: [upsert, skipUnchanged: true]
  expect: [[1, 10], [2, null], [3, null], [4, 40]]
  counts: {updated: 2, skipped: 2}

- name: skipUnchanged makes no version when nothing differs
  source: [[1, 0]]
  merge:
    - whenMatchedUpdate: {v: target.v + source.v}
    - whenNotMatchedBySourceUpdate: {v: 20}
    - skipUnchanged: true
  counts: {skipped: 1}

- name: without skipUnchanged an equal row is an update
  source: [[1, 10]]
  merge: [upsert]
  counts: {updated: 1}

- name: scope hides other rows from matching and from by-source clauses
  table: &regions
    columns: {id: int64, region: string, v: int64}
    rows: [[1, eu, 10], [2, eu, 20], [3, us, 30], [4, null, 40]]
  source: [[1, eu, 11], [3, eu, 31]]
  merge: [upsert, whenNotMatchedBySourceDelete, scope: region = 'eu']
  expect: [[1, eu, 11], [3, eu, 31], [3, us, 30], [4, null, 40]]
  counts: {updated: 1, inserted: 1, deleted: 1}

- name: no write may leave the scope
  table: *regions
  steps:
    - source: [[5, us, 50]]
      merge: &inEurope [upsert, scope: target.region = 'eu']
      error: InvalidInputException
      mentions: [scope]
    - source: [[1, null, 10]]
      merge: *inEurope
      error: InvalidInputException
      mentions: [scope]
    - source: []
      merge: [whenNotMatchedBySourceUpdate: {region: "'us'"}, scope: region = 'eu']
      error: InvalidInputException
      mentions: [scope]

- name: a partial update stays in the scope through the column that it keeps
  table: *regions
  source: {columns: {id: int64, v: int64}, rows: [[1, 11], [3, 31]]}
  merge: [whenMatchedUpdateAll, scope: region = 'eu']
  expect: [[1, eu, 11], [2, eu, 20], [3, us, 30], [4, null, 40]]
  counts: {updated: 1, skipped: 1}

- name: maxDeletedRows counts both kinds of delete and no update
  table: {columns: {id: int64, v: int64}, rows: [[1, 10], [2, 20], [3, 30]]}
  steps:
    - source: [[1, 0], [2, 21]]
      merge: [whenMatchedDelete: source.v = 0, upsert, whenNotMatchedBySourceDelete, maxDeletedRows: 1]
      error: MergeAbortedException
      mentions: [maxDeletedRows]
    - source: [[1, 0], [2, 21]]
      merge: [whenMatchedDelete: source.v = 0, upsert, whenNotMatchedBySourceDelete, maxDeletedRows: 2]
      expect: [[2, 21]]
      counts: {deleted: 2, updated: 1}
    - source: [[2, 22]]
      merge: [upsert, maxDeletedRows: 0]
      expect: [[2, 22]]
      counts: {updated: 1}

- name: a dry run counts and writes nothing
  source: [[2, 21], [3, 30], [3, 31]]
  merge: [upsert, whenNotMatchedBySourceDelete, duplicateKeys: KEEP_LAST, idempotent: [app, 1]]
  dryRun: true
  counts: {updated: 1, inserted: 1, deleted: 1, duplicates: 1, files: 0}

- name: a dry run finds the errors of a real one
  source: [[3, 30], [3, 31]]
  merge: [upsert]
  dryRun: true
  error: DuplicateKeyException
  mentions: [3]

- name: both write modes give the same rows
  table: {columns: {id: int64, v: int64, s: string}, rows: [[1, 10, a], [2, 20, b], [3, 30, c]]}
  steps:
    - source: {columns: {id: int64, v: int64}, rows: [[1, 11], [4, 40]]}
      merge: [upsert, writeMode: REWRITE_ROWS]
      expect: [[1, 11, a], [2, 20, b], [3, 30, c], [4, 40, null]]
      counts: {updated: 1, inserted: 1}
    - source: {columns: {id: int64, v: int64}, rows: [[2, 22], [3, 0], [4, null], [5, 50]]}
      merge: [whenMatchedDelete: source.v = 0, upsert, writeMode: REWRITE_COLUMNS]
      expect: [[1, 11, a], [2, 22, b], [4, null, null], [5, 50, null]]
      counts: {updated: 2, inserted: 1, deleted: 1}
      maintain: [compact, cleanup: PT0S]

- name: an index on an updated column finds only the new value
  fixture: indexed-value.lance
  steps:
    - source: [[1, 11]]
      merge: [upsert, writeMode: REWRITE_COLUMNS]
      expect: [[1, 11], [2, 20]]
      counts: {updated: 1}
      queries: {v = 10: [], v = 11: [[1, 11]], v = 20: [[2, 20]]}
      maintain: [optimizeIndices, compact]
    - source: [[2, 21]]
      merge: [upsert, writeMode: REWRITE_ROWS]
      expect: [[1, 11], [2, 21]]
      counts: {updated: 1}
      queries: {v = 20: [], v = 21: [[2, 21]], v = 11: [[1, 11]]}
      maintain: [optimizeIndices, compact]

- name: maxRowsPerFile splits the output
  steps:
    - source: [[3, 3], [4, 4], [5, 5], [6, 6], [7, 7]]
      insert: [maxRowsPerFile: 2, parallelism: 1]
      expect: [[1, 10], [2, 20], [3, 3], [4, 4], [5, 5], [6, 6], [7, 7]]
      counts: {inserted: 5, files: 3}
    - source: [[7, 70], [8, 8], [9, 9]]
      merge: [upsert, maxRowsPerFile: 1]
      expect: [[1, 10], [2, 20], [3, 3], [4, 4], [5, 5], [6, 6], [7, 70], [8, 8], [9, 9]]
      counts: {updated: 1, inserted: 2, files: 3}

- name: a small source makes one file whatever the parallelism
  source: [[3, 3], [4, 4], [5, 5], [6, 6], [7, 7]]
  insert: [parallelism: 8, memoryLimit: 1048576]
  expect: [[1, 10], [2, 20], [3, 3], [4, 4], [5, 5], [6, 6], [7, 7]]
  counts: {inserted: 5, files: 1}

- name: an insert of nothing makes no version
  source: []
  insert: []

- name: overwrite replaces every row, even with none
  steps:
    - source: [[7, 70]]
      insert: [overwrite]
      expect: [[7, 70]]
      counts: {inserted: 1}
    - source: []
      insert: [overwrite]
      expect: []

- name: a marker applies each version once, for its own application
  steps:
    - source: [[1, 1]]
      merge: [whenMatchedUpdate: &add {v: target.v + source.v}, idempotent: [feed, 5]]
      expect: [[1, 11], [2, 20]]
      counts: {updated: 1}
    - source: [[1, 1]]
      merge: [whenMatchedUpdate: *add, idempotent: [feed, 5]]
      counts: {alreadyApplied: true}
      maintain: [compact, cleanup: PT0S]
    - source: [[3, 3]]
      insert: [idempotent: [feed, 4]]
      counts: {alreadyApplied: true}
    - source: [[1, 1]]
      merge: [whenMatchedUpdate: *add, idempotent: [other feed, 1]]
      expect: [[1, 12], [2, 20]]
      counts: {updated: 1}
    - source: [[3, 3]]
      insert: [overwrite, idempotent: [feed, 6]]
      expect: [[3, 3]]
      counts: {inserted: 1}
    - source: [[4, 4]]
      insert: [idempotent: [other feed, 1]]
      counts: {alreadyApplied: true}

- name: a marker commits without rows, and not after a failure
  steps:
    - source: []
      merge: [upsert, idempotent: [feed, 1]]
    - source: [[3, 3]]
      merge: [upsert, idempotent: [feed, 1]]
      counts: {alreadyApplied: true}
    - source: [[3, 3], [3, 4]]
      merge: [upsert, idempotent: [feed, 2]]
      error: DuplicateKeyException
      mentions: [3]
    - source: [[3, 3]]
      merge: [upsert, idempotent: [feed, 2]]
      expect: [[1, 10], [2, 20], [3, 3]]
      counts: {inserted: 1}

- name: the stored marker of the first release is honoured
  fixture: marker.lance
  steps:
    - source: [[3, 30]]
      merge: [upsert, idempotent: [orders-cdc, 42]]
      counts: {alreadyApplied: true}
    - source: [[3, 30]]
      merge: [upsert, idempotent: [orders-cdc, 43]]
      expect: [[1, 10], [2, 20], [3, 30]]
      counts: {inserted: 1}

- name: without a conflict, spillForRetry changes nothing
  source: [[1, 50], [3, 30]]
  merge: [whenMatchedUpdateAll: source.v > target.v, whenNotMatchedInsertAll, spillForRetry: false]
  expect: [[1, 50], [2, 20], [3, 30]]
  counts: {updated: 1, inserted: 1}
