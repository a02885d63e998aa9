package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.protocol.Clause;
import io.lancemerge.internal.protocol.Clause.Action;
import io.lancemerge.internal.protocol.Clause.Rows;
import io.lancemerge.internal.protocol.MergeSpec;
import io.lancemerge.internal.protocol.Tuning;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The clauses and options of a merge.
 *
 * <p>Clauses form three groups: for matched rows, for rows only in the source, and for rows only in
 * the target. Within a group the first clause whose condition is TRUE acts, and a row with no such
 * clause is left alone. A merge needs at least one clause, and none may follow an unconditional
 * clause of its group.
 *
 * <p>Conditions and values are SQL over {@code source.} and {@code target.} columns. The prefix may
 * be left out where only one side has the column. Only this library's modules may extend this
 * class.
 *
 * @param <B> the concrete builder, which every clause and option returns
 */
public abstract class MergeBuilder<B extends MergeBuilder<B>> extends WriteBuilder<B> {
  private final MergeSpec spec = new MergeSpec();
  private final List<Clause> clauses = new ArrayList<>();

  /** For this library's modules. */
  protected MergeBuilder(String... keys) {
    spec.keys = Arguments.listOf(keys, "keys");
  }

  /** Updates a matched row with every column that the source has. */
  public final B whenMatchedUpdateAll() {
    return clause(Rows.MATCHED, Action.UPDATE_ALL, null, null);
  }

  /** Updates a matched row with every column that the source has, if the condition is TRUE. */
  public final B whenMatchedUpdateAll(String condition) {
    return clause(Rows.MATCHED, Action.UPDATE_ALL, required(condition, "condition"), null);
  }

  /** Sets columns of a matched row. Each value is SQL, evaluated against the old row. */
  public final B whenMatchedUpdate(Map<String, String> values) {
    return clause(Rows.MATCHED, Action.UPDATE, null, checked(values));
  }

  /** Sets columns of a matched row to SQL values, if the condition is TRUE. */
  public final B whenMatchedUpdate(String condition, Map<String, String> values) {
    return clause(Rows.MATCHED, Action.UPDATE, required(condition, "condition"), checked(values));
  }

  /** Deletes a matched row. */
  public final B whenMatchedDelete() {
    return clause(Rows.MATCHED, Action.DELETE, null, null);
  }

  /** Deletes a matched row if the condition is TRUE. */
  public final B whenMatchedDelete(String condition) {
    return clause(Rows.MATCHED, Action.DELETE, required(condition, "condition"), null);
  }

  /** Leaves a matched row as it is. */
  public final B whenMatchedDoNothing() {
    return clause(Rows.MATCHED, Action.DO_NOTHING, null, null);
  }

  /** Keeps later clauses away from a matched row if the condition is TRUE. */
  public final B whenMatchedDoNothing(String condition) {
    return clause(Rows.MATCHED, Action.DO_NOTHING, required(condition, "condition"), null);
  }

  /** Fails the merge with a {@link MergeAbortedException} if a matched row reaches this clause. */
  public final B whenMatchedFail() {
    return clause(Rows.MATCHED, Action.FAIL, null, null);
  }

  /** Fails the merge if the condition is TRUE for a matched row that reaches this clause. */
  public final B whenMatchedFail(String condition) {
    return clause(Rows.MATCHED, Action.FAIL, required(condition, "condition"), null);
  }

  /** Inserts a source row that has no match. Columns that the source lacks are NULL. */
  public final B whenNotMatchedInsertAll() {
    return clause(Rows.NOT_MATCHED, Action.INSERT_ALL, null, null);
  }

  /** Inserts a source row that has no match, if the condition is TRUE. */
  public final B whenNotMatchedInsertAll(String condition) {
    return clause(Rows.NOT_MATCHED, Action.INSERT_ALL, required(condition, "condition"), null);
  }

  /** Inserts SQL values for a source row that has no match. Other columns are NULL. */
  public final B whenNotMatchedInsert(Map<String, String> values) {
    return clause(Rows.NOT_MATCHED, Action.INSERT, null, checked(values));
  }

  /** Inserts SQL values for a source row that has no match, if the condition is TRUE. */
  public final B whenNotMatchedInsert(String condition, Map<String, String> values) {
    return clause(
        Rows.NOT_MATCHED, Action.INSERT, required(condition, "condition"), checked(values));
  }

  /**
   * Deletes a target row that no source row matches. An empty source therefore deletes every row;
   * {@link #scope} and {@link #maxDeletedRows} guard against that.
   */
  public final B whenNotMatchedBySourceDelete() {
    return clause(Rows.NOT_MATCHED_BY_SOURCE, Action.DELETE, null, null);
  }

  /** Deletes a target row that no source row matches, if the condition is TRUE. */
  public final B whenNotMatchedBySourceDelete(String condition) {
    return clause(
        Rows.NOT_MATCHED_BY_SOURCE, Action.DELETE, required(condition, "condition"), null);
  }

  /** Sets columns of a target row that no source row matches to SQL values. */
  public final B whenNotMatchedBySourceUpdate(Map<String, String> values) {
    return clause(Rows.NOT_MATCHED_BY_SOURCE, Action.UPDATE, null, checked(values));
  }

  /** Sets columns of a target row that no source row matches, if the condition is TRUE. */
  public final B whenNotMatchedBySourceUpdate(String condition, Map<String, String> values) {
    return clause(
        Rows.NOT_MATCHED_BY_SOURCE,
        Action.UPDATE,
        required(condition, "condition"),
        checked(values));
  }

  /** What to do with source rows that share a key. The default is {@link DuplicateKeys#FAIL}. */
  public final B duplicateKeys(DuplicateKeys policy) {
    spec.duplicateKeys = required(policy, "policy");
    return self();
  }

  /**
   * Keeps, of each key's source rows, the one that is greatest by these columns, before any clause
   * is evaluated. NULL is least, and the later row wins a tie.
   */
  public final B latestBy(String... columns) {
    List<String> order = Arguments.listOf(columns, "columns");
    if (order.isEmpty()) {
      throw Arguments.invalid("latestBy needs at least one column");
    }
    spec.latestBy = order;
    return self();
  }

  /**
   * Has {@code evolveSchema(true)} add these source columns, although a clause or {@link #latestBy}
   * reads them. Otherwise such a column only steers the merge, as a change feed's {@code op} does,
   * and is not stored.
   */
  public final B keepColumns(String... columns) {
    spec.keepColumns = Arguments.listOf(columns, "columns");
    return self();
  }

  /**
   * Whether NULL equals NULL in keys. By default a key with a NULL part matches no row and
   * duplicates none.
   */
  public final B nullKeysMatch(boolean match) {
    spec.nullKeysMatch = match;
    return self();
  }

  /** Whether an update that would change no value is skipped. False by default. */
  public final B skipUnchanged(boolean skip) {
    spec.skipUnchanged = skip;
    return self();
  }

  /**
   * Confines the merge to the target rows for which a SQL predicate is TRUE. Other rows neither
   * match nor count as missing from the source, and writing a row outside the scope is an error.
   */
  public final B scope(String predicate) {
    spec.scope = required(predicate, "predicate");
    return self();
  }

  /**
   * Fails the merge with a {@link MergeAbortedException} if it would delete more rows than this.
   */
  public final B maxDeletedRows(long rows) {
    spec.maxDeletedRows = rows;
    return self();
  }

  /**
   * Whether a scalar index on the key may be used to find matches. True by default. The result is
   * the same either way.
   */
  public final B useIndex(boolean use) {
    spec.useIndex = use;
    return self();
  }

  /** How updates are stored. The default is {@link WriteMode#AUTO}. */
  public final B writeMode(WriteMode mode) {
    spec.writeMode = required(mode, "mode");
    return self();
  }

  /**
   * Whether a one-shot source may be copied to a temporary file so that a retry can read it again.
   * True by default. If false, a conflict that needs the rows again throws {@link
   * CommitConflictException} at once.
   */
  public final B spillForRetry(boolean spill) {
    spec.spillForRetry = spill;
    return self();
  }

  /**
   * Binds {@code $name} in the merge's conditions, values and scope. The value is a constant, and
   * never becomes part of the text. A collection or an array suits {@code IN ($name)}.
   *
   * @param value null, text, a number, a boolean, an enum, a UUID, bytes, or a date or time
   * @throws InvalidInputException if SQL has no value for it
   */
  public final B parameter(String name, @Nullable Object value) {
    spec.parameters = spec.parameters.with(name, value);
    return self();
  }

  /** The description itself, for the options that only some builders have. */
  final MergeSpec spec() {
    return spec;
  }

  private B clause(
      Rows rows, Action action, @Nullable String condition, @Nullable Map<String, String> values) {
    clauses.add(new Clause(rows, action, condition, values));
    return self();
  }

  private static Map<String, String> checked(Map<String, String> values) {
    return Arguments.copyOf(values, "values");
  }

  /** A copy of the merge's description, which later changes to the builder do not reach. */
  final MergeSpec mergeSpec() {
    MergeSpec copy = spec.copy();
    copy.clauses = List.copyOf(clauses);
    copy.tuning = Tuning.fromSystemProperties();
    return copy;
  }
}
