- name: a composite key matches on all its parts
  table: &pairs
    columns: {a: int64, b: string, v: int64}
    rows: [[1, x, 10], [1, y, 20], [2, null, 30]]
  source: [[1, y, 21], [2, x, 40], [2, null, 50]]
  on: [a, b]
  merge: [upsert]
  expect: [[1, x, 10], [1, y, 21], [2, null, 30], [2, x, 40], [2, null, 50]]
  counts: {updated: 1, inserted: 2}

- name: the parts of a composite key do not run together
  table: {columns: {a: string, b: string}, rows: [[ab, c]]}
  source: [[a, bc], [abc, ""], [ab, c]]
  on: [a, b]
  merge: [whenNotMatchedInsertAll]
  expect: [[ab, c], [a, bc], [abc, ""]]
  counts: {inserted: 2, skipped: 1}

- name: nullKeysMatch matches a NULL part
  table: *pairs
  source: [[2, null, 31], [null, null, 40], [1, null, 50]]
  on: [a, b]
  merge: [upsert, nullKeysMatch: true]
  expect: [[1, x, 10], [1, y, 20], [2, null, 31], [null, null, 40], [1, null, 50]]
  counts: {updated: 1, inserted: 2}

- name: NULL keys match nothing and duplicate nothing
  table: &nullKey {columns: {id: int64, v: int64}, rows: [[null, 1], [0, 2]]}
  source: [[null, 5], [null, 6]]
  merge: [upsert, duplicateKeys: KEEP_LAST]
  expect: [[null, 1], [0, 2], [null, 5], [null, 6]]
  counts: {inserted: 2}

- name: a target row with a NULL key is a by-source row
  table: *nullKey
  source: [[null, 5], [null, 6], [0, 7]]
  merge: [upsert, whenNotMatchedBySourceDelete]
  expect: [[null, 5], [null, 6], [0, 7]]
  counts: {inserted: 2, updated: 1, deleted: 1}

- name: with nullKeysMatch two NULL keys are duplicates
  source: [[null, 5], [null, 6]]
  merge: [upsert, nullKeysMatch: true]
  error: DuplicateKeyException
  mentions: ["NULL"]

- name: a NULL key is inserted beside an index on the key
  fixture: indexed-key.lance
  steps:
    - source: [[null, 5], [3, 6]]
      merge: [upsert]
      expect: [[1, 10], [2, 20], [null, 5], [3, 6]]
      counts: {inserted: 2}
      queries: {id IS NULL: [[null, 5]], id = 3: [[3, 6]]}
      maintain: [optimizeIndices]
    - source: [[null, 7], [3, 8]]
      merge: [upsert, nullKeysMatch: true]
      expect: [[1, 10], [2, 20], [null, 7], [3, 8]]
      counts: {updated: 2}

- name: keys are found inside and outside the index, or without it
  fixture: indexed-key.lance
  steps:
    - source: [[1, 11], [3, 30]]
      merge: [upsert]
      expect: [[1, 11], [2, 20], [3, 30]]
      counts: {updated: 1, inserted: 1}
    - source: [[1, 12], [2, 22], [3, 32]]
      merge: [upsert]
      expect: [[1, 12], [2, 22], [3, 32]]
      counts: {updated: 3}
    - source: [[2, 23]]
      merge: [upsert, useIndex: false]
      expect: [[1, 12], [2, 23], [3, 32]]
      counts: {updated: 1}

- name: negative zero matches zero and any NaN matches NaN
  table: {columns: {id: float64, v: int64}, rows: [[0.0, 1], [NaN, 2], [1.5, 3]]}
  source: [[-0.0, 10], [-NaN, 20]]
  merge: [whenMatchedUpdate: {v: source.v}, whenNotMatchedInsertAll]
  expect: [[0.0, 10], [NaN, 20], [1.5, 3]]
  counts: {updated: 2}

- name: an upsert of negative zero is an update
  table: {columns: {id: float32, v: int64}, rows: [[0.0, 1]]}
  source: [[-0.0, 10]]
  merge: [upsert]
  expect: [[-0.0, 10]]
  counts: {updated: 1}

- name: the two zeros are duplicates
  table: {columns: {id: float64, v: int64}, rows: []}
  source: [[0.0, 1], [NaN, 2], [-0.0, 3], [-NaN, 4]]
  merge: [upsert, duplicateKeys: KEEP_FIRST]
  expect: [[0.0, 1], [NaN, 2]]
  counts: {inserted: 2, duplicates: 2}

- name: every target row of a repeated key is acted on
  table: {columns: {id: int64, v: int64}, rows: [[1, 10], [2, 20], [1, 11], [2, 21], [1, 12]]}
  steps:
    - source: [[1, 5], [2, 0]]
      merge: [whenMatchedDelete: source.v = 0, whenMatchedUpdate: {v: target.v + source.v}]
      expect: [[1, 15], [1, 16], [1, 17]]
      counts: {updated: 3, deleted: 2}
    - source: [[1, 9]]
      merge: [upsert]
      expect: [[1, 9], [1, 9], [1, 9]]
      counts: {updated: 3}

- name: a repeated new key is an error that shows it
  source: [[3, 5], [7, 7], [3, 6]]
  merge: [upsert]
  error: DuplicateKeyException
  mentions: [id, 3]

- name: a repeated known key is an error that shows all its parts
  table: {columns: {a: int64, b: string, v: int64}, rows: [[4711, north, 0]]}
  source: [[4711, north, 5], [4711, north, 5]]
  on: [a, b]
  merge: [upsert]
  error: DuplicateKeyException
  mentions: [4711, north]

- name: two deletes of one key are duplicates
  source: [[2, 5], [2, 6]]
  merge: [whenMatchedDelete]
  error: DuplicateKeyException
  mentions: [id, 2]

- name: only rows that act count as duplicates
  source: [[1, 5], [1, 60], [3, 1], [3, 2], [4, 1], [4, 1]]
  merge:
    - whenMatchedUpdateAll: source.v > target.v
    - whenNotMatchedInsertAll: source.v = 2
  expect: [[1, 60], [2, 20], [3, 2]]
  counts: {updated: 1, inserted: 1, skipped: 4}

- name: KEEP_LAST keeps the last row of each key
  source: &repeated [[3, 5], [1, 1], [3, 6], [1, 2], [3, 7]]
  merge: [upsert, duplicateKeys: KEEP_LAST]
  expect: [[1, 2], [2, 20], [3, 7]]
  counts: {updated: 1, inserted: 1, duplicates: 3}

- name: KEEP_FIRST keeps the first row of each key
  source: *repeated
  merge: [upsert, duplicateKeys: KEEP_FIRST]
  expect: [[1, 1], [2, 20], [3, 5]]
  counts: {updated: 1, inserted: 1, duplicates: 3}

- name: KEEP_LAST chooses before the clauses do
  source: [[1, 60], [1, 5]]
  merge: [whenMatchedUpdateAll: source.v > target.v, duplicateKeys: KEEP_LAST]
  counts: {skipped: 1, duplicates: 1}

- name: ALLOW_NEW inserts every row of a new key
  source: [[3, 5], [1, 1], [3, 6]]
  merge: [upsert, duplicateKeys: ALLOW_NEW]
  expect: [[1, 1], [2, 20], [3, 5], [3, 6]]
  counts: {updated: 1, inserted: 2}

- name: ALLOW_NEW still refuses two updates of one row
  source: *repeated
  merge: [upsert, duplicateKeys: ALLOW_NEW]
  error: DuplicateKeyException
  mentions: [id, 1]

- name: latestBy ranks NULL lowest and gives a tie to the later row
  source:
    columns: {id: int64, v: int64, seq: int32}
    rows: [[1, 1, -5], [3, 3, 7], [4, 5, null], [1, 2, null], [3, 4, 7], [4, 6, null]]
  merge: [upsert, latestBy: seq]
  expect: [[1, 1], [2, 20], [3, 4], [4, 6]]
  counts: {updated: 1, inserted: 2, duplicates: 3}

- name: latestBy compares its columns in order
  source:
    columns: {id: int64, v: int64, day: date32, file: string}
    rows: [[1, 1, 2024-01-02, a], [1, 2, 2024-01-02, b], [1, 3, 2024-01-01, z]]
  merge: [upsert, latestBy: [day, file]]
  expect: [[1, 2], [2, 20]]
  counts: {updated: 1, duplicates: 2}
