# Source columns of type `from` that a column of type `to` takes. `a` and `b` are two source values,
# and `storedA` and `storedB` what the table then holds.
- defaults: {storedA: <a>, storedB: <b>}
  for:
    - &places
      - {place: at the top, type: <it>, value: <it>}
      - {place: in a struct, type: {struct: {inner: <it>}}, value: {inner: <it>}}
      - {place: in a list, type: {list: <it>}, value: [<it>, <it>]}
      - place: in a list of structs
        type: {list: {struct: {n: int32, inner: <it>}}}
        value: [{n: 1, inner: <it>}]
      - place: in a map
        type: {map: {key: string not null, value: <it>}}
        value: {k: <it>}
    - - {to: int64 not null, from: int64, a: 1, b: 2}
      - {to: int64, from: int64 not null, a: 1, b: 2}
      - {to: int64, from: nulls, a: null, b: null}
      - {to: {list: string}, from: nulls, a: null, b: null}
      - {to: {struct: {x: int32}}, from: nulls, a: null, b: null}
      - {to: {type: int64, metadata: {unit: m}}, from: {type: int64, metadata: {comment: x}}, a: 1, b: null}
      - {to: int64, from: int8, a: -128, b: null}
      - {to: int64, from: uint32, a: 4294967295, b: 0}
      - {to: int64, from: uint64, a: 9223372036854775807, b: null}
      - {to: int32, from: int64, a: -2147483648, b: 2147483647}
      - {to: uint8, from: int64, a: 255, b: null}
      - {to: int64, from: decimal 20 0, a: 9223372036854775807, b: -1}
      - {to: int64, from: float64, a: 3, b: -4000000000}
      - {to: float64, from: float32, a: 0.5, b: NaN}
      - {to: float64, from: int64, a: 9007199254740992, b: null}
      - {to: float32, from: float64, a: 0.25, b: -Infinity}
      - {to: float32, from: float64, a: NaN, b: -0.0}
      - {to: float16, from: float32, a: 0.25, b: null}
      - {to: string, from: largeString, a: größe, b: ""}
      - {to: string, from: stringView, a: longer than twelve bytes, b: short}
      - {to: string, from: {dictionary: string}, a: red, b: blue}
      - {to: string, from: {dictionary: largeString, index: int8}, a: red, b: null}
      - {to: largeString, from: string, a: x, b: null}
      - {to: binary, from: largeBinary, a: 0x00ff, b: ""}
      - {to: binary, from: binaryView, a: 0x000102030405060708090a0b0c0dff, b: null}
      - {to: binary, from: {dictionary: binary}, a: 0xff, b: 0xfe}
      - {to: binary, from: fixedBinary 2, a: 0x00ff, b: null}
      - {to: fixedBinary 2, from: binary, a: 0x00ff, b: null}
      - {to: int64, from: {dictionary: int32}, a: 7, b: 8}
      - {to: json, from: string, a: '{"a":[1,2]}', b: null}
      - {to: json, from: largeString, a: '"text"', b: "[]"}
      - {to: timestamp us UTC, from: timestamp ms UTC, a: &noon "2024-02-29T12:00:00.123", b: null}
      - {to: timestamp us UTC, from: timestamp ns UTC, a: *noon, b: "1969-12-31T23:59:59.999999"}
      - {to: timestamp us UTC, from: "timestamp us +00:00", a: *noon, b: null}
      - {to: timestamp us UTC, from: timestamp us Etc/UTC, a: *noon, b: null}
      - {to: timestamp us UTC, from: timestamp ms Asia/Tokyo, a: *noon, b: null}
      - {to: timestamp ms, from: timestamp ns, a: *noon, b: null}
      - {to: date32, from: date64, a: 2024-02-29, b: 1900-01-01}
      - {to: time us, from: time ms, a: "23:59:59.999", b: null}
      - {to: duration ms, from: duration s, a: 2, b: null, storedA: 2000}
      - {to: decimal 12 2, from: decimal 5 1, a: 1234.5, b: null}
      - {to: decimal 12 2, from: decimal 38 18, a: 9999999999.99, b: -0.01}
      - {to: decimal 12 2, from: decimal256 50 2, a: 1.25, b: null}
      - {to: decimal 12 2, from: int64, a: 9999999999, b: null}
      - {to: {list: int32}, from: {list: int32, child: element}, a: [1, null], b: []}
      - {to: {list: int64}, from: {list: int32, child: $data$}, a: [1, 2], b: null}
      - {to: {list: int32}, from: {largeList: int32}, a: [1], b: null}
      - {to: {largeList: string}, from: {list: string}, a: [x], b: []}
      - {to: {list: float32}, from: {fixedList: float32, size: 2}, a: [1, 2], b: [3, 4]}
      - {to: &vector {fixedList: float32, size: 2}, from: {list: float32, child: element}, a: [1, 2], b: null}
      - {to: *vector, from: {largeList: float64}, a: [0.5, 2], b: [3, 4]}
      - {to: *vector, from: {fixedList: float32 not null, size: 2, child: $data$}, a: [1, 2], b: [3, 4]}
      - to: {struct: {x: int64, y: string}}
        from: {struct: {Y: string, x: int32}}
        a: {Y: one, x: 1}
        storedA: {x: 1, y: one}
        b: null
      - to: {map: {key: string not null, value: {struct: {x: int32, y: int32}}}}
        from: {map: {key: largeString not null, value: {struct: {Y: int32, X: int32}}}, child: key_value}
        a: {k: {Y: 2, X: 1}, l: null}
        storedA: {k: {x: 1, y: 2}, l: null}
        b: {}
  cases:
    - name: <from> goes into <to> <place>
      table: {columns: {id: int64, payload: {apply: <type>, to: <to>}}, rows: []}
      steps:
        - source:
            columns: &columns {payload: {apply: <type>, to: <from>}, id: int64}
            batches: [[[&a {apply: <value>, to: <a>}, 1]], [[&b {apply: <value>, to: <b>}, 2]]]
          insert: []
          expect: [[1, &storedA {apply: <value>, to: <storedA>}], [2, &storedB {apply: <value>, to: <storedB>}]]
          counts: {inserted: 2}
        - source: {columns: *columns, batches: [[[*b, 1]], [[*a, 2], [*b, 3]]]}
          merge: [upsert]
          expect: [[1, *storedB], [2, *storedA], [3, *storedB]]
          counts: {updated: 2, inserted: 1}

# Source values that a column cannot take: `good` would fit, and `bad` does not.
- defaults: {shown: <bad>}
  for:
    - *places
    - - {to: int32, from: int64, good: 1, bad: 2147483648}
      - {to: uint64, from: int8, good: 1, bad: -77}
      - {to: int64, from: uint64, good: 1, bad: 9223372036854775808}
      - {to: int64, from: float64, good: 1, bad: 1.5}
      - {to: int64, from: float64, good: 1, bad: NaN}
      - {to: int64, from: decimal 5 2, good: 1, bad: 1.25}
      - {to: float64, from: int64, good: 1, bad: 9007199254740993}
      - {to: float32, from: float64, good: 1, bad: 0.1}
      - {to: decimal 12 2, from: decimal 20 2, good: 1, bad: 10000000000.00}
      - {to: decimal 12 2, from: decimal 12 3, good: 1, bad: 1.005}
      - {to: timestamp us, from: timestamp ns, good: *noon, bad: "2024-02-29T12:00:00.000000001", shown: "000000001"}
      - {to: timestamp ns, from: timestamp us, good: *noon, bad: "9999-01-01T00:00", shown: 9999}
      - {to: timestamp us, from: timestamp us UTC, good: *noon, bad: *noon, shown: UTC}
      - {to: timestamp us UTC, from: timestamp us, good: *noon, bad: *noon, shown: UTC}
      - {to: int64, from: string, good: 1, bad: 12, shown: "64"}
      - {to: string, from: int64, good: 1, bad: 12, shown: "64"}
      - {to: int64 not null, from: int64, good: 1, bad: null, shown: "NULL"}
      - {to: *vector, from: {list: float32}, good: [1, 2], bad: [1, 2, 3], shown: "3.0"}
      - {to: *vector, from: {list: float32}, good: [1, 2], bad: [], shown: "[]"}
      - {to: fixedBinary 2, from: binary, good: 0x0001, bad: 0x000102, shown: 2}
      - {to: json, from: string, good: "{}", bad: not JSON}
  cases:
    - name: <bad> of <from> does not go into <to> <place>
      table: {columns: {id: int64, payload: {apply: <type>, to: <to>}}, rows: []}
      steps:
        - source: &refused
            columns: *columns
            batches: [[[{apply: <value>, to: <good>}, 1]], [[{apply: <value>, to: <bad>}, 2]]]
          insert: []
          error: InvalidInputException
          mentions: [payload, <shown>]
        - source: *refused
          merge: [upsert]
          error: InvalidInputException
          mentions: [payload, <shown>]

# Keys arrive in other forms too, and must still match.
- for:
    - - {to: int64, from: int16, a: -1, b: 2}
      - {to: int32, from: uint64, a: 1, b: 2}
      - {to: string, from: stringView, a: longer than twelve bytes, b: short}
      - {to: string, from: {dictionary: string}, a: red, b: blue}
      - {to: largeBinary, from: binary, a: 0x00, b: 0x0000}
      - {to: decimal 12 2, from: decimal 20 5, a: 1.5, b: 15}
      - {to: timestamp us UTC, from: timestamp ms Etc/UTC, a: *noon, b: "1970-01-01T00:00"}
  cases:
    - name: a key of <from> matches one of <to>
      table: {columns: {id: <to>, v: int64}, rows: [[<a>, 1], [<b>, 2]]}
      source: {columns: {id: <from>, v: int64}, batches: [[[<b>, 20]], [[<a>, 10]]]}
      merge: [upsert]
      expect: [[<a>, 10], [<b>, 20]]
      counts: {updated: 2}
