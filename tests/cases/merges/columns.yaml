- name: columns bind by name in any order and letter case
  source: {columns: {V: int64, ID: int64}, rows: [[21, 2], [30, 3]]}
  merge: [upsert]
  expect: [[1, 10], [2, 21], [3, 30]]
  counts: {updated: 1, inserted: 1}

- name: an insert binds columns by name too
  source: {columns: {V: int32, id: int8}, rows: [[30, 3]]}
  insert: []
  expect: [[1, 10], [2, 20], [3, 30]]
  counts: {inserted: 1}

- name: keys, conditions and assignments ignore letter case
  source: [[2, 1]]
  on: [ID]
  merge: [whenMatchedUpdate: [SOURCE.V < Target.V, {V: target.V + source.v}]]
  expect: [[1, 10], [2, 21]]
  counts: {updated: 1}

- name: an exact name beats one in another case
  except: [parquet]
  table: {columns: {id: int64, name: string, Name: string}, rows: [[1, a, b]]}
  source: {columns: {Name: string, id: int64, name: string}, rows: [[B, 1, A]]}
  merge: [whenMatchedUpdateAll: "source.\"Name\" = 'B' AND target.name = 'a'"]
  expect: [[1, A, B]]
  counts: {updated: 1}

- name: two source columns that differ only in case are ambiguous
  except: [parquet]
  table: {columns: {id: int64, name: string}, rows: [[1, a]]}
  steps:
    - source: &twoCases {columns: {id: int64, Name: string, NAME: string}, rows: [[1, b, c]]}
      merge: [upsert]
      error: InvalidInputException
      mentions: [Name, NAME]
    - source: *twoCases
      insert: [ignoreExtraColumns: true]
      error: InvalidInputException
      mentions: [Name, NAME]

- name: a source column that fits two table columns is ambiguous
  table: {columns: {id: int64, Name: string, NAME: string}, rows: []}
  source: {columns: {id: int64, name: string}, rows: [[1, b]]}
  merge: [upsert]
  error: InvalidInputException
  mentions: [name]

- name: a partial source updates a table whose first column is all NULL
  table: {columns: {note: string, id: int64, v: int64}, rows: [[null, 1, 10], [null, 2, 20]]}
  source: {columns: {id: int64, v: int64}, rows: [[2, 21]]}
  merge: [upsert]
  expect: [[null, 1, 10], [null, 2, 21]]
  counts: {updated: 1}

- name: a missing column keeps its value on update and is NULL on insert
  table: {columns: {id: int64, v: int64, s: string}, rows: [[1, 10, a], [2, 20, b]]}
  steps:
    - source: {columns: {id: int64, v: int64}, rows: [[2, 21], [3, 30]]}
      merge: [upsert]
      expect: [[1, 10, a], [2, 21, b], [3, 30, null]]
      counts: {updated: 1, inserted: 1}
    - source: {columns: {s: string}, rows: [[d]]}
      insert: []
      expect: [[1, 10, a], [2, 21, b], [3, 30, null], [null, null, d]]
      counts: {inserted: 1}

- name: a missing struct child keeps its value on update and is NULL on insert
  table:
    columns: {id: int64, p: {struct: {x: int32, q: {struct: {y: int32, z: string}}}}}
    rows: [[1, {x: 1, q: {y: 2, z: a}}], [2, null], [3, {x: 3, q: {y: 4, z: b}}]]
  source:
    columns: {id: int64, p: {struct: {q: {struct: {y: int32}}}}}
    rows: [[1, {q: {y: 20}}], [2, {q: {y: 30}}], [3, null], [4, {q: {y: 50}}]]
  merge: [upsert]
  expect: [[1, {x: 1, q: {y: 20, z: a}}], [2, {q: {y: 30}}], [3, null], [4, {q: {y: 50}}]]
  counts: {updated: 3, inserted: 1}

- name: NOT NULL columns take an update and an insert
  table: &required
    columns: {id: int64 not null, v: int64 not null, s: string not null}
    rows: [[1, 10, a], [2, 20, b]]
  source: {columns: {id: int64, v: int64, s: string}, rows: [[2, 21, c], [3, 30, d]]}
  merge: [upsert]
  expect: [[1, 10, a], [2, 21, c], [3, 30, d]]
  counts: {updated: 1, inserted: 1}

- name: only rows that are written must satisfy NOT NULL
  table: *required
  source:
    columns: {id: int64, v: int64, s: string}
    rows: [[1, null, null], [2, null, x], [2, 21, c], [3, null, null]]
  merge:
    - duplicateKeys: KEEP_LAST
    - whenMatchedDelete: source.v IS NULL
    - whenMatchedUpdateAll
    - whenNotMatchedInsertAll: source.v IS NOT NULL
  expect: [[2, 21, c]]
  counts: {updated: 1, deleted: 1, skipped: 1, duplicates: 1}

- name: a missing NOT NULL column allows updates and refuses inserts
  table: {columns: {id: int64, v: int64, owner: string not null}, rows: [[1, 10, a]]}
  steps:
    - source: {columns: {id: int64, v: int64}, rows: [[1, 11]]}
      merge: [whenMatchedUpdateAll]
      expect: [[1, 11, a]]
      counts: {updated: 1}
    - source: &ownerless {columns: {id: int64, v: int64}, rows: [[1, 12], [2, 20]]}
      merge: [upsert]
      error: InvalidInputException
      mentions: [owner]
    - source: *ownerless
      insert: []
      error: InvalidInputException
      mentions: [owner]
    - source: *ownerless
      merge: [whenMatchedUpdate: {owner: "NULL"}]
      error: InvalidInputException
      mentions: [owner]

- name: an extra column that a condition reads is not stored
  source: {columns: {id: int64, op: string}, rows: [[1, D], [3, I]]}
  merge:
    - whenMatchedDelete: source.op = 'D'
    - whenNotMatchedInsertAll: source.op = 'I'
  expect: [[2, 20], [3, null]]
  counts: {deleted: 1, inserted: 1}

- name: an extra column is an error unless it is ignored
  steps:
    - source: &extra {columns: {id: int64, v: int64, colour: string}, rows: [[2, 21, red], [3, 30, blue]]}
      merge: [upsert]
      error: InvalidInputException
      mentions: [colour, evolveSchema, ignoreExtraColumns]
    - source: *extra
      insert: []
      error: InvalidInputException
      mentions: [colour]
    - source: *extra
      merge: [upsert, ignoreExtraColumns: true]
      expect: [[1, 10], [2, 21], [3, 30]]
      counts: {updated: 1, inserted: 1}
    - source: *extra
      insert: [ignoreExtraColumns: true]
      expect: [[1, 10], [2, 21], [3, 30], [2, 21], [3, 30]]
      counts: {inserted: 2}

- name: an extra struct child is an error unless it is ignored
  table: &point {columns: {id: int64, p: {struct: {x: int32}}}, rows: [[1, {x: 1}], [2, {x: 2}]]}
  steps:
    - source: &deeper
        columns: {id: int64, p: {struct: {x: int32, depth: int32}}}
        rows: [[1, {x: 5, depth: 6}]]
      merge: [upsert]
      error: InvalidInputException
      mentions: [depth]
    - source: *deeper
      merge: [upsert, ignoreExtraColumns: true]
      expect: [[1, {x: 5}], [2, {x: 2}]]
      counts: {updated: 1}

- name: evolveSchema adds a nullable column in the merge's own commit
  steps:
    - source:
        columns: {id: int64, colour: string not null, v: int64}
        rows: [[2, red, 21], [3, blue, 30]]
      merge: [upsert, evolveSchema: true]
      expect:
        columns: {id: int64, v: int64, colour: string}
        rows: [[1, 10, null], [2, 21, red], [3, 30, blue]]
      counts: {updated: 1, inserted: 1}
    - source: {columns: {id: int64, colour: string}, rows: [[1, green]]}
      merge: [upsert]
      expect: [[1, 10, green], [2, 21, red], [3, 30, blue]]
      counts: {updated: 1}
      maintain: [compact]

- name: evolveSchema backfills a vector column
  source: {columns: {id: int64, embedding: {fixedList: float32, size: 2}}, rows: [[2, [0.5, 1]]]}
  merge: [whenMatchedUpdateAll, evolveSchema: true, writeMode: REWRITE_COLUMNS]
  expect:
    columns: {id: int64, v: int64, embedding: {fixedList: float32, size: 2}}
    rows: [[1, 10, null], [2, 20, [0.5, 1]]]
  counts: {updated: 1}

- name: evolveSchema adds a struct column on insert
  source: {columns: {id: int64, p: {struct: {x: int32}}}, rows: [[3, {x: 1}]]}
  insert: [evolveSchema: true]
  expect:
    columns: {id: int64, v: int64, p: {struct: {x: int32}}}
    rows: [[1, 10, null], [2, 20, null], [3, null, {x: 1}]]
  counts: {inserted: 1}

- name: evolveSchema does not store a column that a clause reads
  source: {columns: {id: int64, op: string, w: int32}, rows: [[1, U, 7]]}
  merge: [whenMatchedUpdateAll: source.op = 'U', evolveSchema: true]
  expect: {columns: {id: int64, v: int64, w: int32}, rows: [[1, 10, 7], [2, 20, null]]}
  counts: {updated: 1}

- name: keepColumns stores a column that a clause reads
  steps:
    - source: &feed {columns: {id: int64, op: string, email: string}, rows: [[1, U, a]]}
      merge: [whenMatchedUpdateAll: &both "op = 'U' AND email <> ''", keepColumns: [email]]
      error: InvalidInputException
      mentions: [keepColumns, evolveSchema]
    - source: *feed
      merge: [whenMatchedUpdateAll: *both, evolveSchema: true, keepColumns: [emial]]
      error: InvalidInputException
      mentions: [emial, did you mean 'email']
    - source: *feed
      merge:
        - whenMatchedUpdateAll: source.op = 'U' AND source.email <> ''
        - evolveSchema: true
        - keepColumns: [email]
      expect: {columns: {id: int64, v: int64, email: string}, rows: [[1, 10, a], [2, 20, null]]}
      counts: {updated: 1}

- name: a clause reads the old value of a column that the merge adds
  source: {columns: {id: int64, op: string, email: string}, rows: [[1, U, a], [2, U, null]]}
  merge:
    - whenMatchedUpdate: [op = 'U', {email: "coalesce(source.email, target.email)"}]
    - evolveSchema: true
  expect: {columns: {id: int64, v: int64, email: string}, rows: [[1, 10, a], [2, 20, null]]}
  counts: {updated: 2}

- name: a column that a condition reads from the target is added
  source: {columns: {id: int64, email: string}, rows: [[1, a], [2, null]]}
  merge: [whenMatchedUpdateAll: source.email IS DISTINCT FROM target.email, evolveSchema: true]
  expect: {columns: {id: int64, v: int64, email: string}, rows: [[1, 10, a], [2, 20, null]]}
  counts: {updated: 1, skipped: 1}

- name: a failed merge does not evolve the schema
  source: {columns: {id: int64, w: int32}, rows: [[3, 1], [3, 2]]}
  merge: [upsert, evolveSchema: true]
  error: DuplicateKeyException
  mentions: [3]

- name: a system column cannot be added
  except: [lance]
  source: {columns: {id: int64, _rowid: int64}, rows: [[3, 1]]}
  merge: [upsert, evolveSchema: true]
  error: InvalidInputException
  mentions: [_rowid]

- name: a key that does not fit the table's type is an error, not a match
  table: {columns: {id: int32, v: int64}, rows: [[1, 10]]}
  source: {columns: {id: int64, v: int64}, rows: [[4294967297, 5]]}
  merge: [upsert]
  error: InvalidInputException
  mentions: [id, 4294967297]

- name: a computed value that does not fit is an error
  table: {columns: {id: int64, small: int8}, rows: [[1, 100]]}
  source: {columns: {id: int64, step: int64}, rows: [[1, 200]]}
  merge: [whenMatchedUpdate: {small: target.small + source.step}]
  error: InvalidInputException
  mentions: [small, 300]

- name: a counter that overflows is an error
  table: {columns: {id: int64, v: int64}, rows: [[1, 9223372036854775807]]}
  source: [[1, 1]]
  merge: [whenMatchedUpdate: {v: target.v + source.v}]
  error: InvalidInputException
  mentions: [verflow]
