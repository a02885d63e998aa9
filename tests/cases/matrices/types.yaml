# Every scalar type, with three distinct values, as a key and as a payload.
- for:
    - - {type: int8, a: -128, b: 127, c: 0}
      - {type: int16, a: -32768, b: 32767, c: 0}
      - {type: int32, a: -2147483648, b: 2147483647, c: 0}
      - {type: int64, a: -9223372036854775808, b: 9223372036854775807, c: 0}
      - {type: uint8, a: 0, b: 255, c: 128}
      - {type: uint16, a: 0, b: 65535, c: 32768}
      - {type: uint32, a: 0, b: 4294967295, c: 2147483648}
      - {type: uint64, a: 0, b: 18446744073709551615, c: 9223372036854775808}
      - {type: float16, a: -1.5, b: NaN, c: Infinity}
      - {type: float32, a: -Infinity, b: NaN, c: 1e-45}
      - {type: float64, a: 4.9e-324, b: NaN, c: 0}
      - {type: decimal 5 2, a: -999.99, b: 0.01, c: 1}
      - {type: decimal 38 0, a: 1, b: 18446744073709551617, c: -99999999999999999999999999999999999999}
      - {type: decimal256 60 2, a: 0.01, b: 3402823669209384634633746074317682114.57, c: -1}
      - {type: string, a: "", b: "it's \"é\"", c: "it's \"É\""}
      - {type: largeString, a: a, b: "a ", c: "a\0"}
      - {type: binary, a: "", b: 0x00, c: 0x0000}
      - {type: largeBinary, a: 0xff, b: 0xfe, c: 0xfffe}
      - {type: fixedBinary 3, a: 0x000000, b: 0xffffff, c: 0x000001}
      - {type: date32, a: 0001-01-01, b: 9999-12-31, c: 1970-01-01}
      - {type: date64, a: 1969-12-31, b: 2024-02-29, c: 1970-01-01}
      - {type: time s, a: "00:00", b: "23:59:59", c: "12:00"}
      - {type: time ms, a: "00:00", b: "23:59:59.999", c: "00:00:00.001"}
      - {type: time us, a: "00:00", b: "23:59:59.999999", c: "00:00:00.000001"}
      - {type: time ns, a: "00:00", b: "23:59:59.999999999", c: "00:00:00.000000001"}
      - {type: timestamp s, a: "1900-01-01T00:00", b: "2024-02-29T01:02:03", c: "1970-01-01T00:00"}
      - {type: timestamp ms Europe/Berlin, a: "2024-10-27T00:30", b: "2024-10-27T01:30", c: "1970-01-01T00:00"}
      - {type: timestamp us UTC, a: "0001-01-01T00:00", b: "9999-12-31T23:59:59.999999", c: "1970-01-01T00:00"}
      - {type: timestamp ns, a: "2024-01-01T00:00", b: "2024-01-01T00:00:00.000000001", c: "1700-01-01T00:00"}
      - {type: duration s, a: -1, b: 1, c: 0}
      - {type: duration ns, a: -1, b: 9223372036854775807, c: 0}
      - {type: {dictionary: string}, a: red, b: green, c: blue}
  cases:
    - name: <type> is a key
      table: {columns: {id: <type>, v: int64}, rows: [[<a>, 1], [null, 0], [<b>, 2]]}
      steps:
        - source: [[<c>, 30], [null, 40], [<b>, 20]]
          merge: [upsert]
          expect: [[<a>, 1], [null, 0], [<b>, 20], [<c>, 30], [null, 40]]
          counts: {updated: 1, inserted: 2}
        - source: [[<c>, 1], [<a>, 2], [<c>, 3]]
          merge: [upsert]
          error: DuplicateKeyException
          mentions: [id]
        - source: [[<c>, 1], [<a>, 2], [<c>, 3], [null, 4]]
          merge: [upsert, whenNotMatchedBySourceDelete, latestBy: v, nullKeysMatch: true]
          expect: [[<a>, 2], [<c>, 3], [null, 4], [null, 4]]
          counts: {updated: 4, deleted: 1, duplicates: 1}
    - name: <type> is part of a key that another writer inserts first
      table: {columns: {id: <type>, n: int32, v: int64}, rows: [[<a>, 1, 1], [<b>, 2, 2]]}
      source: [[<b>, 1, 10], [<b>, 2, 20], [<c>, 1, 30]]
      on: [n, id]
      merge: [upsert]
      meanwhile: {source: [[<c>, 1, 3], [<c>, 2, 4]], insert: []}
      expect: [[<a>, 1, 1], [<b>, 1, 10], [<b>, 2, 20], [<c>, 1, 30], [<c>, 2, 4]]
      counts: {updated: 2, inserted: 1, attempts: 2}
    - &payload
      name: <type> is a payload
      table:
        columns: {id: int64, p: <type>, v: int64}
        rows: [[1, <a>, 0], [2, null, 0], [3, <b>, 0]]
      steps:
        - source: [[1, null, 1], [2, <c>, 1], [4, <a>, 1]]
          merge: [upsert]
          expect: [[1, null, 1], [2, <c>, 1], [3, <b>, 0], [4, <a>, 1]]
          counts: {updated: 2, inserted: 1}
        - source: {columns: {id: int64, v: int64}, rows: [[1, 2], [2, 2], [3, 2], [5, 2]]}
          merge: [upsert, writeMode: REWRITE_ROWS]
          expect: [[1, null, 2], [2, <c>, 2], [3, <b>, 2], [4, <a>, 1], [5, null, 2]]
          counts: {updated: 3, inserted: 1}
        - source: {columns: {id: int64, p: <type>}, rows: [[1, <b>], [2, <c>], [3, <b>], [5, null]]}
          merge: [upsert, skipUnchanged: true, writeMode: REWRITE_COLUMNS]
          expect: [[1, <b>, 2], [2, <c>, 2], [3, <b>, 2], [4, <a>, 1], [5, null, 2]]
          counts: {updated: 1, skipped: 3}
        - source: [[1, null, 3], [2, <a>, 3], [6, <c>, 3]]
          merge:
            - whenMatchedUpdate: [source.p IS NOT NULL, {p: source.p}]
            - whenMatchedUpdate: {v: source.v}
            - whenNotMatchedInsert: {id: source.id, p: source.p}
          expect: [[1, <b>, 3], [2, <a>, 2], [3, <b>, 2], [4, <a>, 1], [5, null, 2], [6, <c>, null]]
          counts: {updated: 2, inserted: 1}

- for:
    - - {type: bool, a: true, b: false, c: true}
      - {type: json, a: '{"a":1,"b":[true,null]}', b: "[]", c: '"text"'}
      - {type: {list: int32}, a: [1, null, 3], b: [], c: [null]}
      - {type: {largeList: string}, a: [x, ""], b: [], c: [null]}
      - {type: {list: {list: float64}}, a: [[1], []], b: [[NaN], null], c: []}
      - {type: {fixedList: float32, size: 3}, a: [1, 2, 3], b: [NaN, 0, -1], c: [4, 5, 6]}
      - {type: {fixedList: float16, size: 2}, a: [1, 2], b: [0.5, 0], c: [4, 5]}
      - {type: {fixedList: uint8, size: 2}, a: [1, 2], b: [255, 0], c: [4, 5]}
      - {type: {list: {fixedList: float32, size: 2}}, a: [[1, 2], [3, 4]], b: [], c: [[5, 6]]}
      - {type: {struct: {x: int32, y: string}}, a: {x: 1, y: a}, b: {}, c: {y: c}}
      - {type: {struct: {x: int32 not null}}, a: {x: 1}, b: {x: 0}, c: {x: 2}}
      - {type: {struct: {doc: json, l: {list: int8}}}, a: {doc: "[1]", l: [1]}, b: {l: []}, c: {doc: "{}"}}
      - {type: {list: {struct: {x: decimal 9 2}}}, a: [{x: 1.5}, null], b: [{}], c: []}
      - {type: {map: {key: string not null, value: int64}}, a: {k: 1, l: null}, b: {}, c: {m: 2}}
      - {type: {map: {key: int32 not null, value: {list: string}}}, a: {1: [a]}, b: {2: []}, c: {}}
  cases: [*payload]

- cases:
    - name: bool is a key
      table: {columns: {id: bool, v: int64}, rows: [[true, 1], [null, 0]]}
      source: [[false, 20], [true, 10]]
      merge: [upsert]
      expect: [[true, 10], [null, 0], [false, 20]]
      counts: {updated: 1, inserted: 1}
