- defaults: {on: [id], source: [[1, 11], [3, 30]]}
  for:
    - - {what: no clause, merge: [], mentions: [clause]}
      - what: a matched clause after an unconditional one
        merge: [whenMatchedUpdateAll, whenMatchedDelete: source.amount = 0]
        mentions: [condition]
      - what: an insert after an unconditional one
        merge: [whenNotMatchedInsertAll, whenNotMatchedInsert: {id: source.id}]
        mentions: [condition]
      - what: a by-source clause after an unconditional one
        merge: [whenNotMatchedBySourceDelete, whenNotMatchedBySourceUpdate: {amount: 0}]
        mentions: [condition]
      - {what: no key, on: [], merge: [upsert], mentions: [key]}
      - {what: an unknown key, on: [amonut], merge: [upsert], mentions: [amonut, amount]}
      - {what: a key named twice, on: [id, id], merge: [upsert], mentions: [id]}
      - what: a key that the source lacks
        source: {columns: {id: int64}, rows: [[1]]}
        on: [amount]
        merge: [upsert]
        mentions: [amount, source]
      - {what: broken SQL, merge: [whenMatchedDelete: source.amount >], mentions: [source.amount >]}
      - {what: an empty condition, merge: [whenMatchedDelete: ""], mentions: ['""', expression]}
      - what: text after the condition
        merge: [whenMatchedDelete: source.id = 1; DROP TABLE t]
        mentions: [source.id = 1]
      - what: an unknown source column
        merge: [whenMatchedDelete: source.amonut > 0]
        mentions: [amonut, amount]
      - what: an unknown target column
        merge: [whenMatchedUpdate: {amount: target.amonut}]
        mentions: [amonut, amount]
      - {what: an unknown side, merge: [whenMatchedDelete: src.amount > 0], mentions: [src]}
      - {what: an unknown function, merge: [whenMatchedDelete: "frob(source.id)"], mentions: [frob]}
      - {what: an ambiguous name, merge: [whenMatchedDelete: amount > 0], mentions: [source.amount]}
      - {what: a number as a condition, merge: [whenMatchedDelete: source.amount], mentions: [oolean]}
      - {what: an aggregate, merge: [whenMatchedDelete: "sum(source.amount) > 0"], mentions: [sum]}
      - what: a subquery
        merge: [whenMatchedDelete: "source.id IN (SELECT 1)"]
        mentions: [SELECT 1]
      - what: the target in an insert
        merge: [whenNotMatchedInsertAll: target.amount > 0]
        mentions: [target.amount]
      - what: the source in a by-source clause
        merge: [whenNotMatchedBySourceUpdate: {amount: source.amount}]
        mentions: [source.amount]
      - {what: the source in a scope, merge: [upsert, scope: source.id > 0], mentions: [source.id]}
      - {what: an unknown column to set, merge: [whenMatchedUpdate: {amonut: 1}], mentions: [amonut, amount]}
      - {what: a column set twice, merge: [whenMatchedUpdate: {amount: 1, AMOUNT: 2}], mentions: [AMOUNT, twice]}
      - {what: nothing to set, merge: [whenMatchedUpdate: {}], mentions: [whenMatchedUpdate]}
      - {what: text set into a number, merge: [whenMatchedUpdate: {amount: "'many'"}], mentions: [amount]}
      - what: a division by zero
        merge: [whenMatchedUpdate: {amount: target.amount / (source.id - 1)}]
        mentions: [zero]
      - {what: an unknown latestBy column, merge: [upsert, latestBy: amonut], mentions: [amonut, amount]}
      - {what: no parallelism, merge: [upsert, parallelism: 0], mentions: [parallelism]}
      - {what: a tiny memory limit, merge: [upsert, memoryLimit: 1000], mentions: [memoryLimit]}
      - {what: no rows per file, merge: [upsert, maxRowsPerFile: 0], mentions: [maxRowsPerFile]}
      - {what: negative retries, merge: [upsert, conflictRetries: -1], mentions: [conflictRetries]}
      - {what: a negative timeout, merge: [upsert, retryTimeout: -PT1S], mentions: [retryTimeout]}
      - {what: a negative delete limit, merge: [upsert, maxDeletedRows: -1], mentions: [maxDeletedRows]}
      - {what: an empty application id, merge: [upsert, idempotent: ["", 1]], mentions: [appId]}
  cases:
    - name: <what> is refused
      table: {columns: {id: int64, amount: int64}, rows: [[1, 10], [2, 20]]}
      source: <source>
      on: <on>
      merge: <merge>
      error: InvalidInputException
      mentions: <mentions>

- for:
    - - {type: json, value: "{}"}
      - {type: {list: int32}, value: [1]}
      - {type: {struct: {x: int32}}, value: {x: 1}}
  cases:
    - name: a key of type <type> is refused
      table: {columns: {document: <type>}, rows: [[<value>]]}
      source: [[<value>]]
      on: [document]
      merge: [upsert]
      error: InvalidInputException
      mentions: [document]
