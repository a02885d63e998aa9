- name: two writers add to one counter
  source: [[1, 5]]
  merge: &add [whenMatchedUpdate: {v: target.v + source.v}, whenNotMatchedInsertAll]
  meanwhile: {source: [[1, 7]], merge: *add}
  expect: [[1, 22], [2, 20]]
  counts: {updated: 1, attempts: 2}

- name: two writers start one counter
  source: [[9, 5]]
  merge: *add
  meanwhile: {source: [[9, 7]], merge: *add}
  expect: [[1, 10], [2, 20], [9, 12]]
  counts: {updated: 1, attempts: 2}

- name: an append of the key turns the upsert's insert into an update
  source: [[9, 90]]
  merge: [upsert]
  meanwhile: {source: [[9, 1]], insert: []}
  expect: [[1, 10], [2, 20], [9, 90]]
  counts: {updated: 1, attempts: 2}

- name: a delete of the key turns the upsert's update into an insert
  source: [[1, 11]]
  merge: [upsert]
  meanwhile: {source: [[1, 0]], merge: [whenMatchedDelete]}
  expect: [[1, 11], [2, 20]]
  counts: {inserted: 1, attempts: 2}

- name: writers of different rows in one fragment both keep their changes
  source: [[1, 11]]
  merge: [upsert]
  meanwhile: {source: [[2, 22]], merge: [upsert]}
  expect: [[1, 11], [2, 22]]
  counts: {updated: 1, attempts: 2}

- name: a row that was skipped is judged again once it has changed
  source: [[1, 5], [3, 30]]
  merge: [whenMatchedUpdateAll: source.v > target.v, whenNotMatchedInsertAll]
  meanwhile: {source: [[1, 0]], merge: [upsert, writeMode: REWRITE_COLUMNS]}
  expect: [[1, 5], [2, 20], [3, 30]]
  counts: {updated: 1, inserted: 1, attempts: 2}

- name: a by-source delete takes a row that arrived meanwhile
  source: [[1, 11]]
  merge: [upsert, whenNotMatchedBySourceDelete]
  meanwhile: {source: [[7, 70]], insert: []}
  expect: [[1, 11]]
  counts: {updated: 1, deleted: 2, attempts: 2}

- name: a sync leaves a row that arrived outside its scope
  source: [[1, 11]]
  merge: &syncSmall [upsert, whenNotMatchedBySourceDelete, scope: v < 50]
  meanwhile: {source: [[7, 70]], insert: []}
  expect: [[1, 11], [7, 70]]
  counts: {updated: 1, deleted: 1, attempts: 2}

- name: a sync takes a row that arrived inside its scope
  source: [[1, 11]]
  merge: *syncSmall
  meanwhile: {source: [[7, 7], [8, 80]], insert: []}
  expect: [[1, 11], [8, 80]]
  counts: {updated: 1, deleted: 2, attempts: 2}

- name: a sync leaves a row whose column was rewritten out of its scope
  source: [[1, 11]]
  merge: *syncSmall
  meanwhile: {source: [[2, 99]], merge: [upsert, writeMode: REWRITE_COLUMNS]}
  expect: [[1, 11], [2, 99]]
  counts: {updated: 1, attempts: 2}

- name: maxDeletedRows holds on the retry
  source: [[1, 11]]
  merge: [upsert, whenNotMatchedBySourceDelete, maxDeletedRows: 1]
  meanwhile: {source: [[7, 70]], insert: []}
  error: MergeAbortedException
  mentions: [maxDeletedRows]
  expect: [[1, 10], [2, 20], [7, 70]]

- name: a partial update keeps the other writer's column
  table: &wide {columns: {id: int64, a: int64, b: int64}, rows: [[1, 0, 0], [2, 0, 0]]}
  source: {columns: {id: int64, a: int64}, rows: [[1, 5]]}
  merge: [upsert, writeMode: REWRITE_ROWS]
  meanwhile:
    source: {columns: {id: int64, b: int64}, rows: [[1, 7]]}
    merge: [upsert, writeMode: REWRITE_COLUMNS]
  expect: [[1, 5, 7], [2, 0, 0]]
  counts: {updated: 1, attempts: 2}

- name: two rewrites of one column keep each other's rows
  table: *wide
  source: {columns: {id: int64, a: int64}, rows: [[1, 5]]}
  merge: [upsert, writeMode: REWRITE_COLUMNS]
  meanwhile:
    source: {columns: {id: int64, a: int64}, rows: [[2, 7]]}
    merge: [upsert, writeMode: REWRITE_COLUMNS]
  expect: [[1, 5, 0], [2, 7, 0]]
  counts: {updated: 1, attempts: 2}

- name: an upsert keeps the value of a column that was added meanwhile
  source: [[1, 11]]
  merge: [upsert]
  meanwhile:
    source: {columns: {id: int64, w: int64}, rows: [[1, 7]]}
    merge: [upsert, evolveSchema: true]
  expect: {columns: {id: int64, v: int64, w: int64}, rows: [[1, 11, 7], [2, 20, null]]}
  counts: {updated: 1, attempts: 2}

- name: two writers each add a column
  # An insert keeps no copy of a stream, and here it has to write its files again.
  except: [one_shot]
  source: {columns: {id: int64, x: string}, rows: [[3, c]]}
  insert: [evolveSchema: true]
  meanwhile:
    source: {columns: {id: int64, w: int64}, rows: [[4, 7]]}
    insert: [evolveSchema: true]
  expect:
    columns: {id: int64, v: int64, w: int64, x: string}
    rows: [[1, 10, null, null], [2, 20, null, null], [3, null, null, c], [4, null, 7, null]]
  counts: {inserted: 1}

- name: an upsert runs again after an overwrite
  source: [[1, 11], [7, 71]]
  merge: [upsert]
  meanwhile: {source: [[7, 70], [8, 80]], insert: [overwrite]}
  expect: [[1, 11], [7, 71], [8, 80]]
  counts: {updated: 1, inserted: 1, attempts: 2}

- name: an overwrite also replaces rows that arrived meanwhile
  source: [[5, 50]]
  insert: [overwrite]
  meanwhile: {source: [[7, 70]], insert: []}
  expect: [[5, 50]]
  counts: {inserted: 1}

- name: of two merges with one marker, one applies
  source: [[1, 5]]
  merge: &addOnce [whenMatchedUpdate: {v: target.v + source.v}, idempotent: [feed, 1]]
  meanwhile: {source: [[1, 5]], merge: *addOnce}
  expect: [[1, 15], [2, 20]]
  counts: {alreadyApplied: true}

- name: of two inserts with one marker, one applies
  source: [[3, 30]]
  insert: [idempotent: [feed, 1]]
  meanwhile: {source: [[3, 30]], insert: [idempotent: [feed, 1]]}
  expect: [[1, 10], [2, 20], [3, 30]]
  counts: {alreadyApplied: true}

- name: without retries a lost race is an error
  source: [[1, 5]]
  merge: [whenMatchedUpdate: {v: target.v + source.v}, conflictRetries: 0, retryTimeout: PT5S]
  meanwhile: {source: [[1, 7]], merge: *add}
  error: CommitConflictException
  mentions: [conflictRetries]
  expect: [[1, 17], [2, 20]]

- name: a stream that was not kept cannot be retried
  except: [list, slices, supplier, partitioned, projectable, parquet, arrow_files, lance]
  source: [[1, 5]]
  merge: [whenMatchedUpdate: {v: target.v + source.v}, spillForRetry: false]
  meanwhile: {source: [[1, 7]], merge: *add}
  error: CommitConflictException
  mentions: [stream, spillForRetry]
  expect: [[1, 17], [2, 20]]
