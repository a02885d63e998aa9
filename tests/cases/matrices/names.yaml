# Column names that trip code which pastes names into SQL, or keeps some for itself.
- defaults: {quoted: '"<name>"'}
  for:
    - - name: two words
      - name: " padded "
      - name: MixedCase
      - name: select
      - name: source
      - name: target
      - name: target_v
      - name: _source_ordinal
      - name: __action
      - name: kebab-case
      - name: "123"
      - name: größe 数
      - name: it's
      - name: a/b\c
      - name: "f(x), [y]; --"
      - name: "%s {} $1"
      - {name: say "hi", quoted: '"say ""hi"""'}
  cases:
    - name: a key may be called <name>
      table: {columns: {<name>: int64, v: int64}, rows: [[1, 10], [2, 20]]}
      source: [[2, 21], [3, 30]]
      on: [<name>]
      merge: [upsert, whenNotMatchedBySourceDelete: target.<quoted> = 1, scope: <quoted> > 0]
      expect: [[2, 21], [3, 30]]
      counts: {updated: 1, inserted: 1, deleted: 1}
    - name: a column may be called <name>
      table: {columns: {id: int64, <name>: int64, v: int64}, rows: [[1, 10, 0], [2, 20, 0]]}
      steps:
        - source: [[1, 5, 0], [1, 4, 0]]
          merge:
            - latestBy: <name>
            - whenMatchedUpdate: [source.<quoted> > 0, {<name>: target.<quoted> + source.<quoted>}]
            - writeMode: REWRITE_COLUMNS
          expect: [[1, 15, 0], [2, 20, 0]]
          counts: {updated: 1, duplicates: 1}
        - source: {columns: {id: int64, v: int64}, rows: [[2, 7]]}
          merge: [upsert, writeMode: REWRITE_ROWS]
          expect: [[1, 15, 0], [2, 20, 7]]
          counts: {updated: 1}
    - &child
      name: a struct child may be called <name>
      table: {columns: {id: int64, p: {struct: {<name>: int64, x: int64}}}, rows: [[1, [1, 2]]]}
      source: {columns: {id: int64, p: {struct: {<name>: int32}}}, rows: [[1, [5]]]}
      merge: [whenMatchedUpdateAll: source.p.<quoted> > target.p.<quoted>]
      expect: [[1, [5, 2]]]
      counts: {updated: 1}
    - &unstored
      name: a column that is only read may be called <name>
      source: {columns: {id: int64, <name>: int64}, rows: [[1, 5], [2, 6]]}
      merge: [whenMatchedDelete: source.<quoted> = 5]
      expect: [[2, 20]]
      counts: {deleted: 1, skipped: 1}

# Lance does not store a top-level column with these names.
- defaults: {quoted: '"<name>"'}
  for:
    - - name: a.b
      - name: back`tick
  cases: [*child, *unstored]
