package io.lancemerge;

import static io.lancemerge.internal.Arguments.required;

import io.lancemerge.internal.Arguments;
import io.lancemerge.internal.Json;
import java.util.ArrayList;
import java.util.LinkedHashMap;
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
  private static final String MATCHED = "matched";
  private static final String NOT_MATCHED = "notMatched";
  private static final String NOT_MATCHED_BY_SOURCE = "notMatchedBySource";
  private static final List<String> SPEED_UPS =
      List.of("prefilter", "writeWhileMatching", "summaries", "index");

  private final Map<String, Object> settings = new LinkedHashMap<>();
  private final List<Map<String, Object>> clauses = new ArrayList<>();

  /** For this library's modules. */
  protected MergeBuilder(String... keys) {
    settings.put("keys", Arguments.listOf(keys, "keys"));
  }

  /** Updates a matched row with every column that the source has. */
  public final B whenMatchedUpdateAll() {
    return clause(MATCHED, "updateAll", null, null);
  }

  /** Updates a matched row with every column that the source has, if the condition is TRUE. */
  public final B whenMatchedUpdateAll(String condition) {
    return clause(MATCHED, "updateAll", required(condition, "condition"), null);
  }

  /** Sets columns of a matched row. Each value is SQL, evaluated against the old row. */
  public final B whenMatchedUpdate(Map<String, String> values) {
    return clause(MATCHED, "update", null, pairs(values));
  }

  /** Sets columns of a matched row to SQL values, if the condition is TRUE. */
  public final B whenMatchedUpdate(String condition, Map<String, String> values) {
    return clause(MATCHED, "update", required(condition, "condition"), pairs(values));
  }

  /** Deletes a matched row. */
  public final B whenMatchedDelete() {
    return clause(MATCHED, "delete", null, null);
  }

  /** Deletes a matched row if the condition is TRUE. */
  public final B whenMatchedDelete(String condition) {
    return clause(MATCHED, "delete", required(condition, "condition"), null);
  }

  /** Leaves a matched row as it is. */
  public final B whenMatchedDoNothing() {
    return clause(MATCHED, "doNothing", null, null);
  }

  /** Keeps later clauses away from a matched row if the condition is TRUE. */
  public final B whenMatchedDoNothing(String condition) {
    return clause(MATCHED, "doNothing", required(condition, "condition"), null);
  }

  /** Fails the merge with a {@link MergeAbortedException} if a matched row reaches this clause. */
  public final B whenMatchedFail() {
    return clause(MATCHED, "fail", null, null);
  }

  /** Fails the merge if the condition is TRUE for a matched row that reaches this clause. */
  public final B whenMatchedFail(String condition) {
    return clause(MATCHED, "fail", required(condition, "condition"), null);
  }

  /** Inserts a source row that has no match. Columns that the source lacks are NULL. */
  public final B whenNotMatchedInsertAll() {
    return clause(NOT_MATCHED, "insertAll", null, null);
  }

  /** Inserts a source row that has no match, if the condition is TRUE. */
  public final B whenNotMatchedInsertAll(String condition) {
    return clause(NOT_MATCHED, "insertAll", required(condition, "condition"), null);
  }

  /** Inserts SQL values for a source row that has no match. Other columns are NULL. */
  public final B whenNotMatchedInsert(Map<String, String> values) {
    return clause(NOT_MATCHED, "insert", null, pairs(values));
  }

  /** Inserts SQL values for a source row that has no match, if the condition is TRUE. */
  public final B whenNotMatchedInsert(String condition, Map<String, String> values) {
    return clause(NOT_MATCHED, "insert", required(condition, "condition"), pairs(values));
  }

  /**
   * Deletes a target row that no source row matches. An empty source therefore deletes every row;
   * {@link #scope} and {@link #maxDeletedRows} guard against that.
   */
  public final B whenNotMatchedBySourceDelete() {
    return clause(NOT_MATCHED_BY_SOURCE, "delete", null, null);
  }

  /** Deletes a target row that no source row matches, if the condition is TRUE. */
  public final B whenNotMatchedBySourceDelete(String condition) {
    return clause(NOT_MATCHED_BY_SOURCE, "delete", required(condition, "condition"), null);
  }

  /** Sets columns of a target row that no source row matches to SQL values. */
  public final B whenNotMatchedBySourceUpdate(Map<String, String> values) {
    return clause(NOT_MATCHED_BY_SOURCE, "update", null, pairs(values));
  }

  /** Sets columns of a target row that no source row matches, if the condition is TRUE. */
  public final B whenNotMatchedBySourceUpdate(String condition, Map<String, String> values) {
    return clause(NOT_MATCHED_BY_SOURCE, "update", required(condition, "condition"), pairs(values));
  }

  /** What to do with source rows that share a key. The default is {@link DuplicateKeys#FAIL}. */
  public final B duplicateKeys(DuplicateKeys policy) {
    return setting("duplicateKeys", required(policy, "policy").name());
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
    return setting("latestBy", order);
  }

  /**
   * Has {@code evolveSchema(true)} add these source columns, although a clause or {@link #latestBy}
   * reads them. Otherwise such a column only steers the merge, as a change feed's {@code op} does,
   * and is not stored.
   */
  public final B keepColumns(String... columns) {
    return setting("keepColumns", Arguments.listOf(columns, "columns"));
  }

  /**
   * Whether NULL equals NULL in keys. By default a key with a NULL part matches no row and
   * duplicates none.
   */
  public final B nullKeysMatch(boolean match) {
    return setting("nullKeysMatch", match);
  }

  /** Whether an update that would change no value is skipped. False by default. */
  public final B skipUnchanged(boolean skip) {
    return setting("skipUnchanged", skip);
  }

  /**
   * Confines the merge to the target rows for which a SQL predicate is TRUE. Other rows neither
   * match nor count as missing from the source, and writing a row outside the scope is an error.
   */
  public final B scope(String predicate) {
    return setting("scope", required(predicate, "predicate"));
  }

  /**
   * Fails the merge with a {@link MergeAbortedException} if it would delete more rows than this.
   */
  public final B maxDeletedRows(long rows) {
    return setting("maxDeletedRows", rows);
  }

  /**
   * Whether a scalar index on the key may be used to find matches. True by default. The result is
   * the same either way.
   */
  public final B useIndex(boolean use) {
    return setting("useIndex", use);
  }

  /** How updates are stored. The default is {@link WriteMode#AUTO}. */
  public final B writeMode(WriteMode mode) {
    return setting("writeMode", required(mode, "mode").name());
  }

  /**
   * Whether a one-shot source may be copied to a temporary file so that a retry can read it again.
   * True by default. If false, a conflict that needs the rows again throws {@link
   * CommitConflictException} at once.
   */
  public final B spillForRetry(boolean spill) {
    return setting("spillForRetry", spill);
  }

  private B setting(String name, Object value) {
    settings.put(name, value);
    return self();
  }

  private B clause(
      String rows, String action, @Nullable String condition, @Nullable List<List<String>> values) {
    clauses.add(
        Json.object("rows", rows, "action", action, "condition", condition, "values", values));
    return self();
  }

  private static List<List<String>> pairs(Map<String, String> values) {
    List<List<String>> pairs = new ArrayList<>();
    Arguments.copyOf(values, "values").forEach((column, sql) -> pairs.add(List.of(column, sql)));
    return pairs;
  }

  @Override
  final Map<String, Object> describe() {
    Map<String, Object> merge = new LinkedHashMap<>(settings);
    merge.put("clauses", List.copyOf(clauses));
    merge.put("tuning", tuning());
    Map<String, Object> request = super.describe();
    request.put("merge", merge);
    return request;
  }

  /** The speed-ups that tests force on or off. */
  private static Map<String, Object> tuning() {
    Map<String, Object> tuning = new LinkedHashMap<>();
    for (String name : SPEED_UPS) {
      String forced = System.getProperty("lancemerge.tuning." + name);
      if (forced != null) {
        tuning.put(name, Boolean.parseBoolean(forced));
      }
    }
    return tuning;
  }
}
