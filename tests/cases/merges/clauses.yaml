- name: an upsert updates one row and inserts another
  source: [[2, 21], [3, 30]]
  merge: [upsert]
  expect: [[1, 10], [2, 21], [3, 30]]
  counts: {updated: 1, inserted: 1, attempts: 1}

- name: an upsert fills an empty table
  table: {columns: {id: int64, v: int64}, rows: []}
  source: [[1, 1], [2, 2], [3, 3]]
  merge: [upsert]
  expect: [[1, 1], [2, 2], [3, 3]]
  counts: {inserted: 3, files: 1}

- name: update-all alone skips new keys
  source: [[2, 21], [3, 30]]
  merge: [whenMatchedUpdateAll]
  expect: [[1, 10], [2, 21]]
  counts: {updated: 1, skipped: 1}

- name: insert-all alone skips known keys
  source: [[2, 21], [3, 30]]
  merge: [whenNotMatchedInsertAll]
  expect: [[1, 10], [2, 20], [3, 30]]
  counts: {inserted: 1, skipped: 1}

- name: a source of bare keys deletes their rows
  source: {columns: {id: int64}, rows: [[2], [3]]}
  merge: [whenMatchedDelete]
  expect: [[1, 10]]
  counts: {deleted: 1, skipped: 1, files: 0}

- name: a table can be emptied and filled again
  steps:
    - source: [[1, 0], [2, 0]]
      merge: [whenMatchedDelete]
      expect: []
      counts: {deleted: 2}
    - source: [[2, 5]]
      merge: [upsert]
      expect: [[2, 5]]
      counts: {inserted: 1}

- name: a row that fails the update's condition falls to the delete
  source: [[1, 50], [2, 5]]
  merge: [whenMatchedUpdateAll: source.v > target.v, whenMatchedDelete]
  expect: [[1, 50]]
  counts: {updated: 1, deleted: 1}

- name: the first true clause wins
  source: [[1, 50], [2, 5]]
  merge:
    - whenMatchedDelete: source.v > 10
    - whenMatchedUpdateAll: source.v > 0
  expect: [[2, 5]]
  counts: {updated: 1, deleted: 1}

- name: a NULL condition is not true
  source: [[1, null], [3, null]]
  merge:
    - whenMatchedDelete: source.v > target.v
    - whenMatchedUpdateAll: NOT (source.v > target.v)
    - whenNotMatchedInsertAll: source.v > 0
  counts: {skipped: 2}

- name: do-nothing shields a row from later clauses
  source: [[1, 5], [2, 25]]
  merge: [whenMatchedDoNothing: source.v < target.v, whenMatchedUpdateAll]
  expect: [[1, 10], [2, 25]]
  counts: {updated: 1, skipped: 1}

- name: an unconditional do-nothing leaves the insert to act
  source: [[1, 5], [3, 30]]
  merge: [whenMatchedDoNothing, whenNotMatchedInsertAll]
  expect: [[1, 10], [2, 20], [3, 30]]
  counts: {inserted: 1, skipped: 1}

- name: fail aborts on a match and shows its key
  table: {columns: {id: int64, v: int64}, rows: [[4711, 10]]}
  source: [[3, 30], [4711, 5]]
  merge: [whenMatchedFail, whenNotMatchedInsertAll]
  error: MergeAbortedException
  mentions: [4711]

- name: fail lets a merge through when its condition never holds
  source: [[1, 11], [3, -1]]
  merge: [whenMatchedFail: source.v < target.v, upsert]
  expect: [[1, 11], [2, 20], [3, -1]]
  counts: {updated: 1, inserted: 1}

- name: SET adds to a counter and INSERT starts one
  source: [[1, 5], [3, 7]]
  merge:
    - whenMatchedUpdate: {v: target.v + source.v}
    - whenNotMatchedInsert: {id: source.id, v: source.v * 100}
  expect: [[1, 15], [2, 20], [3, 700]]
  counts: {updated: 1, inserted: 1}

- name: every SET sees the old row
  table: {columns: {id: int64, a: int64, b: int64}, rows: [[1, 10, 20]]}
  source: {columns: {id: int64}, rows: [[1]]}
  merge: [whenMatchedUpdate: {a: target.b, b: target.a}]
  expect: [[1, 20, 10]]
  counts: {updated: 1}

- name: clauses set different columns and keep the rest
  table:
    columns: {id: int64, a: int64, s: string}
    rows: [[1, 10, one], [2, 20, two], [3, 30, three]]
  source: [[1, 1, x], [2, 2, y], [3, 3, z]]
  merge:
    - whenMatchedUpdate: [source.a = 1, {a: "NULL"}]
    - whenMatchedUpdate: [source.a = 2, {s: target.s || '-' || upper(source.s)}]
    - whenMatchedUpdateAll
  expect: [[1, null, one], [2, 20, two-Y], [3, 3, z]]
  counts: {updated: 3}

- name: SET may change the key
  source: [[1, 0]]
  merge: [whenMatchedUpdate: {id: target.id + 100}]
  expect: [[101, 10], [2, 20]]
  counts: {updated: 1}

- name: INSERT clauses are ordered and leave unnamed columns NULL
  source: [[3, 30], [4, 40], [5, 50]]
  merge:
    - whenNotMatchedInsert: [source.v = 30, {id: source.id}]
    - whenNotMatchedInsertAll: source.v < 45
  expect: [[1, 10], [2, 20], [3, null], [4, 40]]
  counts: {inserted: 2, skipped: 1}

- name: a value is computed only for the rows that its clause takes
  source: [[1, 0], [2, 4]]
  merge:
    - whenMatchedDelete: source.v = 0
    - whenMatchedUpdate: [target.v / source.v > 1, {v: target.v / source.v}]
  expect: [[2, 5]]
  counts: {updated: 1, deleted: 1}

- name: by-source delete makes the table equal to the source
  source: [[2, 21], [3, 30]]
  merge: [upsert, whenNotMatchedBySourceDelete]
  expect: [[2, 21], [3, 30]]
  counts: {updated: 1, inserted: 1, deleted: 1}

- name: a matched row that no clause takes is still not a by-source row
  source: [[1, 0]]
  merge: [whenMatchedUpdateAll: source.v > target.v, whenNotMatchedBySourceDelete]
  expect: [[1, 10]]
  counts: {deleted: 1, skipped: 1}

- name: by-source clauses are ordered
  table: {columns: {id: int64, v: int64}, rows: [[1, 10], [2, 20], [3, 30], [4, 40]]}
  source: [[4, 0]]
  merge:
    - whenNotMatchedBySourceDelete: target.v < 15
    - whenNotMatchedBySourceUpdate: [target.v < 25, {v: -target.v}]
  expect: [[2, -20], [3, 30], [4, 40]]
  counts: {deleted: 1, updated: 1, skipped: 1}

- name: by-source update marks the rows that the source lacks
  table: {columns: {id: int64, gone: bool}, rows: [[1, false], [2, true]]}
  source: [[2, false]]
  merge: [upsert, whenNotMatchedBySourceUpdate: {gone: "true"}]
  expect: [[1, true], [2, false]]
  counts: {updated: 2}

- name: a bare name means the only side that has it or applies
  table: {columns: {id: int64, v: int64, kept: int64}, rows: [[1, 10, 1], [2, 20, 2]]}
  source: {columns: {id: int64, v: int64, step: int64}, rows: [[1, 0, 5], [3, 30, 6]]}
  merge:
    - whenMatchedUpdate: [step > kept, {v: kept + step}]
    - whenNotMatchedInsert: [v = 30, {id: id, v: v + step}]
    - whenNotMatchedBySourceDelete: v = 20
  expect: [[1, 6, 1], [3, 36, null]]
  counts: {updated: 1, inserted: 1, deleted: 1}

- name: conditions reach into structs and lists
  table:
    columns: {id: int64, p: {struct: {x: int32}}, tags: {list: string}}
    rows: [[1, {x: 1}, [a]], [2, {x: 5}, [a]], [3, {x: 1}, [b]]]
  source: [[1, {x: 2}, [c]], [2, {x: 2}, [c]], [3, {x: 2}, [c]]]
  merge: [whenMatchedUpdateAll: "source.p.x > target.p.x AND array_has(target.tags, 'a')"]
  expect: [[1, {x: 2}, [c]], [2, {x: 5}, [a]], [3, {x: 1}, [b]]]
  counts: {updated: 1, skipped: 2}

- name: literals take the column's type
  table:
    columns: {id: int64, n: int8, price: decimal 12 2, day: date32, f: float32}
    rows: [[1, 0, 1.10, 2020-01-01, 0]]
  source: {columns: {id: int64}, rows: [[1]]}
  merge:
    - whenMatchedUpdate:
        - target.day < '2021-01-01' AND target.price = 1.1
        - {n: 7, price: target.price + 0.15, day: "DATE '2024-02-29'", f: 0.5}
  expect: [[1, 7, 1.25, 2024-02-29, 0.5]]
  counts: {updated: 1}

- name: a change feed drops late events and deletes in one commit
  table: {columns: {id: int64, v: string, lsn: int64}, rows: [[1, a, 5], [2, b, 5], [3, c, 5]]}
  source:
    columns: {id: int64, v: string, lsn: int64, op: string}
    rows:
      - [1, late, 4, U]
      - [2, b2, 6, U]
      - [3, c3, 9, U]
      - [2, null, 7, D]
      - [3, c2, 8, U]
      - [4, d, 6, I]
      - [5, e, 6, I]
      - [5, null, 7, D]
  merge:
    - latestBy: lsn
    - whenMatchedDoNothing: source.lsn <= target.lsn
    - whenMatchedDelete: source.op = 'D'
    - whenMatchedUpdateAll
    - whenNotMatchedInsertAll: source.op <> 'D'
  expect: [[1, a, 5], [3, c3, 9], [4, d, 6]]
  counts: {inserted: 1, updated: 1, deleted: 1, skipped: 2, duplicates: 3}

- name: a source of zero rows makes no version
  source: []
  merge: [upsert]
  counts: {files: 0}

- name: a source of zero batches makes no version
  source: {batches: []}
  merge: [upsert]
  counts: {files: 0}

- name: by-source clauses run for a source of zero rows
  source: []
  merge: [upsert, whenNotMatchedBySourceDelete: target.v > 10]
  expect: [[1, 10]]
  counts: {deleted: 1}

- name: by-source clauses run for a source of zero batches
  source: {batches: []}
  merge: [whenMatchedUpdateAll: source.v > 0, whenNotMatchedBySourceUpdate: {v: 0}]
  expect: [[1, 0], [2, 0]]
  counts: {updated: 2}

- name: empty batches between full ones are passed over
  source: {batches: [[], [[1, 11]], [], [], [[3, 30]], []]}
  merge: [upsert]
  expect: [[1, 11], [2, 20], [3, 30]]
  counts: {updated: 1, inserted: 1}
