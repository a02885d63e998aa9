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

- name: a time without a zone is stored as UTC in a column of another zone
  table:
    columns: {id: int64, at: &newYork timestamp us America/New_York, p: {struct: {at: *newYork}}}
    rows: [[1, null, null], [2, null, null], [3, null, null], [4, null, null], [5, null, null]]
  source: {columns: {id: int64, text: string}, rows: [[1, ""], [2, ""], [3, ""], [4, ""], [5, "0001-01-01"]]}
  merge:
    - whenMatchedUpdate:
        - source.id = 1
        - {at: "DATE '2025-01-01'", p: "named_struct('at', TIMESTAMP '2025-03-09 02:30:00')"}
    - whenMatchedUpdate: [source.id = 2, {at: "'2025-01-01 01:00:00'"}]
    - whenMatchedUpdate: [source.id = 3, {at: "coalesce(target.at, TIMESTAMP '9999-12-31 00:00:00')"}]
    - whenMatchedUpdate: [source.id = 4, {at: from_unixtime(1735689600)}]
    - whenMatchedUpdate: {at: CAST(source.text AS TIMESTAMP)}
  expect:
    - [1, "2025-01-01T00:00", {at: "2025-03-09T02:30"}]
    - [2, "2025-01-01T01:00", null]
    - [3, "9999-12-31T00:00", null]
    - [4, "2025-01-01T00:00", null]
    - [5, "0001-01-01T00:00", null]
  counts: {updated: 5}

- name: a keyword after a dot is a name
  table:
    columns: {id: int64, user: int64, case: {struct: {current_date: int64, "null": int64}}}
    rows: [[1, 1, {current_date: 20, "null": 300}]]
  source: {columns: {id: int64, user: int64, not: int64}, rows: [[1, 4000, 50000]]}
  merge:
    - whenMatchedUpdate:
        user: target.user + target.case.current_date + target.case.null + source.user + source.not - 1
  expect: [[1, 54320, {current_date: 20, "null": 300}]]
  counts: {updated: 1}

- name: CASE and coalesce choose between a list and a vector
  table:
    columns: {id: int64, a: &vector {fixedList: float32, size: 2}, b: *vector}
    rows: [[1, [1, 2], [1, 2]], [2, [3, 4], [3, 4]], [3, null, null]]
  source: {columns: {id: int64, a: {list: float32, child: element}}, rows: [[1, [5, 6]], [2, null], [3, null]]}
  merge:
    - whenMatchedUpdate:
        a: CASE WHEN source.id = 1 THEN source.a ELSE target.a END
        b: coalesce(source.a, target.b)
  expect: [[1, [5, 6], [5, 6]], [2, [3, 4], [3, 4]], [3, null, null]]
  counts: {updated: 3}

- name: struct children pair up by name inside maps and lists
  table:
    columns:
      id: int64
      m: {map: {key: string not null, value: &xy {struct: {x: int32, y: int32}}}}
      l: {list: *xy}
    rows: [[1, {k: {x: 1, y: 2}}, [{x: 1, y: 2}]], [2, {k: {x: 3, y: 4}}, [{x: 3, y: 4}]]]
  source:
    columns:
      id: int64
      m: {map: {key: string not null, value: &yx {struct: {y: int32, x: int64}}}}
      l: {list: *yx}
    rows: [[1, {j: {y: 6, x: 5}}, [{y: 6, x: 5}]], [2, null, null]]
  merge:
    - whenMatchedUpdate:
        m: coalesce(source.m, target.m)
        l: CASE WHEN source.l IS NULL THEN target.l ELSE source.l END
  expect: [[1, {j: {x: 5, y: 6}}, [{x: 5, y: 6}]], [2, {k: {x: 3, y: 4}}, [{x: 3, y: 4}]]]
  counts: {updated: 2}

- name: JSON functions read stored JSON and the source's text
  table: {columns: {id: int64, doc: json}, rows: [[1, '{"v":1}'], [2, '{"v":5}']]}
  source: {columns: {id: int64, doc: string}, rows: [[1, '{"v":2,"w":{"v":9}}'], [2, '{"v":3}']]}
  merge:
    - whenMatchedUpdate:
        - json_get_int(source.doc, 'v') > json_get_int(target.doc, 'v')
        - {doc: "json_get(source.doc, 'w')"}
  expect: [[1, '{"v":9}'], [2, '{"v":5}']]
  counts: {updated: 1, skipped: 1}

- name: a TIMESTAMP counts nanoseconds as a number
  table:
    columns: {id: int64, at: timestamp s, a: int64, b: int64}
    rows: [[1, "1970-01-02T00:00:01", null, null]]
  source: {columns: {id: int64}, rows: [[1]]}
  merge:
    - whenMatchedUpdate:
        a: CAST(CAST(target.at AS TIMESTAMP) AS BIGINT)
        b: CAST(target.at - DATE '1970-01-02' AS BIGINT)
  expect: [[1, "1970-01-02T00:00:01", 86401000000000, 1000000000]]
  counts: {updated: 1}
