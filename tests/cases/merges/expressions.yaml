- name: a constant finer than its timestamp column is not rounded
  table:
    columns: {id: int64, at: timestamp s}
    rows: [[1, "2024-01-01T00:00:01"], [2, "2024-01-01T00:00:02"], [3, "2024-01-01T00:00:03"]]
  steps:
    - source: []
      merge:
        - whenNotMatchedBySourceDelete: target.at = TIMESTAMP '2024-01-01 00:00:01.5'
        - whenNotMatchedBySourceDelete: target.at = '2024-01-01 00:00:01.5'
        - whenNotMatchedBySourceDelete: "target.at IN ('2024-01-01 00:00:01.5', '2024-01-01 00:00:02.5')"
        - whenNotMatchedBySourceDelete: target.at BETWEEN '2024-01-01 00:00:01.2' AND '2024-01-01 00:00:01.8'
      counts: {}
    - source: []
      merge: [whenNotMatchedBySourceDelete: "target.at >= TIMESTAMP '2024-01-01 00:00:02.5'"]
      expect: [[1, "2024-01-01T00:00:01"], [2, "2024-01-01T00:00:02"]]
      counts: {deleted: 1}
    - source: []
      merge: [whenNotMatchedBySourceDelete: "'2024-01-01 00:00:01.5' > target.at"]
      expect: [[2, "2024-01-01T00:00:02"]]
      counts: {deleted: 1}

- name: text is compared with timestamps that nanoseconds cannot hold
  table:
    columns: {id: int64, until: timestamp us UTC}
    rows: [[1, "2024-01-01T00:00"], [2, "2026-01-01T00:00"], [3, "9999-12-31T00:00"]]
  source: []
  merge:
    - whenNotMatchedBySourceDelete: target.until < '2025-01-01'
    - whenNotMatchedBySourceDelete: target.until = '9999-12-31'
  expect: [[2, "2026-01-01T00:00"]]
  counts: {deleted: 2}

- name: a cast that drops digits happens before the comparison
  table: {columns: {id: int64, price: decimal 12 2}, rows: [[1, 1.25], [2, 2.25]]}
  source: []
  merge: [whenNotMatchedBySourceDelete: CAST(target.price AS BIGINT) = 1]
  expect: [[2, 2.25]]
  counts: {deleted: 1}

- name: literals do not take a decimal through a float
  table:
    columns: {id: int64, a: decimal 38 18, b: decimal 38 18}
    rows: [[1, 0, "123456789012.123456789012345678"], [2, 0, "123456789012.123456789012345679"]]
  source: {columns: {id: int64}, rows: [[1], [2]]}
  merge:
    - whenMatchedUpdate:
        - target.b = 123456789012.123456789012345678
        - {a: "1.1", b: target.b + 0.01}
  expect: [[1, "1.1", "123456789012.133456789012345678"], [2, 0, "123456789012.123456789012345679"]]
  counts: {updated: 1, skipped: 1}

- name: a computed decimal rounds into its column, unless it overflows
  table: {columns: {id: int64, a: decimal 5 2, b: decimal 12 8}, rows: [[1, 10.05, 2]]}
  steps:
    - source: &one {columns: {id: int64}, rows: [[1]]}
      merge: [whenMatchedUpdate: {a: target.a * 1.1, b: source.id / 3.0}]
      expect: [[1, 11.06, 0.33333333]]
      counts: {updated: 1}
    - source: *one
      merge: [whenMatchedUpdate: {a: target.a * 100.5}]
      error: InvalidInputException
      mentions: [1111.53]

- name: negating the least integer is an error
  table: {columns: {id: int64, n: int32}, rows: [[1, -2147483648]]}
  source: {columns: {id: int64}, rows: [[1]]}
  merge: [whenMatchedUpdate: {n: -target.n}]
  error: InvalidInputException
  mentions: [verflow]

- name: a struct that is set from the source keeps the children that the source lacks
  table: {columns: {id: int64, p: {struct: {x: int32, y: int32}}}, rows: [[1, {x: 1, y: 2}]]}
  steps:
    - source: {columns: &partial {id: int64, p: {struct: {x: int32}}}, rows: [[1, {x: 5}]]}
      merge: [whenMatchedUpdate: {p: source.p}]
      expect: [[1, {x: 5, y: 2}]]
      counts: {updated: 1}
    - source: {columns: *partial, rows: [[1, {x: 6}], [2, {x: 7}]]}
      merge: [whenMatchedUpdate: {p: source.p}, whenNotMatchedInsertAll]
      expect: [[1, {x: 6, y: 2}], [2, {x: 7}]]
      counts: {updated: 1, inserted: 1}

- name: evolveSchema adds a column that is set under the name target.x
  source: {columns: {id: int64, w: int32}, rows: [[1, 7]]}
  merge: [whenMatchedUpdate: {target.w: source.w}, evolveSchema: true]
  expect: {columns: {id: int64, v: int64, w: int32}, rows: [[1, 10, 7], [2, 20, null]]}
  counts: {updated: 1}
