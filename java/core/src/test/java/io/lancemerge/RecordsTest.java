package io.lancemerge;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.junit.jupiter.api.Test;

/** Records and beans, as a source, as a scan's result and as a new table's schema. */
class RecordsTest extends TableFixture {
  enum Status {
    NEW,
    PAID {
      @Override
      public String toString() {
        return "paid in full";
      }
    }
  }

  record Address(String city, Integer floor) {}

  record Everything(
      long id,
      Boolean flag,
      Byte tiny,
      Short small,
      Float single,
      Double real,
      Character letter,
      String text,
      Status status,
      UUID uuid,
      byte[] bytes,
      BigDecimal amount,
      BigInteger big,
      LocalDate day,
      LocalTime time,
      LocalDateTime local,
      Instant instant,
      OffsetDateTime offset,
      Duration duration,
      Optional<String> maybe,
      @Dimension(3) float[] vector,
      int[] numbers,
      Set<Status> seen,
      Address home,
      List<List<Address>> trips,
      Map<String, Integer> counts,
      Map<String, Object> extra) {}

  /** A generic base class, a computed property and a transient one. */
  static class Entity<K> {
    private K id;

    public K getId() {
      return id;
    }

    public void setId(K id) {
      this.id = id;
    }
  }

  static class Account extends Entity<Long> {
    public String ownerName;
    private boolean active;
    private transient String cached = "not stored";

    public boolean isActive() {
      return active;
    }

    public String getCached() {
      return cached;
    }
  }

  @Test
  void everyTypeComesBackAsItWent() {
    Everything full =
        new Everything(
            1,
            true,
            Byte.MIN_VALUE,
            Short.MAX_VALUE,
            0.1f,
            -0.1,
            'é',
            "a\0😀",
            Status.PAID,
            UUID.randomUUID(),
            new byte[] {0, -1},
            new BigDecimal("-12345678901234567890.000000000000000001"),
            BigInteger.TEN.pow(37),
            LocalDate.of(1500, 1, 1),
            LocalTime.MAX,
            LocalDateTime.parse("1969-12-31T23:59:59.999999999"),
            Instant.parse("1677-09-21T00:12:43.145224192Z"),
            OffsetDateTime.parse("2025-01-31T09:30:00.000000001Z"),
            Duration.ofNanos(-1),
            Optional.of("here"),
            new float[] {0.1f, -0f, Float.MAX_VALUE},
            new int[] {},
            Set.of(Status.NEW),
            new Address("Oslo", null),
            Arrays.asList(List.of(), null, Arrays.asList(null, new Address(null, 3))),
            Map.of("a", 1),
            Map.of("list", List.of(1, "two", Map.of("three", 3.5))));
    Everything empty =
        new Everything(
            2,
            null,
            null,
            null,
            null,
            null,
            null,
            null,
            null,
            null,
            null,
            null,
            null,
            null,
            null,
            null,
            null,
            null,
            null,
            Optional.empty(),
            null,
            null,
            null,
            null,
            null,
            null,
            null);
    List<Everything> rows = List.of(empty, full);
    LanceTable target = closeLater(LanceTable.create(uri("all"), Everything.class));

    target.insert().execute(Source.records(Everything.class, rows));
    assertThat(target.scan().toList(Everything.class)).usingRecursiveComparison().isEqualTo(rows);

    MergeResult again =
        upsert(target).skipUnchanged(true).execute(Source.maps(target.scan().toMaps()));
    assertThat(again.numSkippedRows()).isEqualTo(2);
    assertThat(target.schema().findField("id").isNullable()).isFalse();
    assertThat(target.schema().findField("vector").getType())
        .isEqualTo(new ArrowType.FixedSizeList(3));
  }

  @Test
  void nestedValuesKeepTheirRowsAcrossBatches() {
    record Trip(int id, List<Address> stops, @Dimension(2) double[] at, Map<Long, String> notes) {}
    List<Trip> trips =
        IntStream.range(0, 20_000)
            .mapToObj(
                i ->
                    i % 7 < 3
                        ? new Trip(i, null, null, null)
                        : new Trip(
                            i,
                            IntStream.range(0, i % 4)
                                .mapToObj(n -> new Address("c" + i, n))
                                .toList(),
                            new double[] {i, 0.1},
                            Map.of((long) i, "n" + i)))
            .toList();
    LanceTable target = closeLater(LanceTable.create(uri("trips"), Trip.class));

    target.insert().execute(Source.records(Trip.class, trips));

    List<Trip> read = target.scan().toList(Trip.class);
    assertThat(
            read.stream().map(t -> t.id() + " " + t.stops() + Arrays.toString(t.at()) + t.notes()))
        .isEqualTo(
            trips.stream()
                .map(t -> t.id() + " " + t.stops() + Arrays.toString(t.at()) + t.notes())
                .toList());
  }

  @Test
  void beansBindToColumnsInSnakeCase() {
    Field owner = Field.nullable("owner_name", ArrowType.Utf8.INSTANCE);
    Field active = Field.nullable("ACTIVE", ArrowType.Bool.INSTANCE);
    LanceTable target = create("accounts", new Schema(List.of(ID, owner, active)));
    Account account = new Account();
    account.setId(7L);
    account.ownerName = "Ada";
    account.active = true;

    upsert(target)
        .execute(
            Source.records(Account.class, List.of(account)).filter("\"ownerName\" = owner_name"));

    assertThat(rows(target.scan())).containsExactly("7:Ada:true");
    assertThat(target.scan().toList(Account.class))
        .usingRecursiveComparison()
        .isEqualTo(List.of(account));
  }

  @Test
  void aGetterMayKeepTheSmallLetterOfItsField() {
    class Tagged {
      private String eTag = "x";

      public String geteTag() {
        return eTag;
      }
    }
    LanceTable target = closeLater(LanceTable.create(uri("tagged"), Tagged.class));

    target.insert().execute(Source.records(Tagged.class, List.of(new Tagged())));

    assertThat(target.scan().toMaps()).containsExactly(Map.of("eTag", "x"));
  }

  @Test
  void aReusedBeanGivesEachOfItsRows() {
    Account account = new Account();
    LanceTable target = closeLater(LanceTable.create(uri("accounts"), Account.class));
    Iterable<Account> reused =
        () -> LongStream.range(0, 3).peek(account::setId).mapToObj(id -> account).iterator();

    target.insert().execute(Source.records(Account.class, reused));

    assertThat(rows(target.scan())).containsExactly("0:null:false", "1:null:false", "2:null:false");
  }

  @Test
  void doublesAreRoundedOnlyIntoAVector() {
    record Doubles(long id, double[] vector, double single) {}
    ArrowType float32 = new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE);
    FieldType pair = FieldType.nullable(new ArrowType.FixedSizeList(2));
    Field vector = new Field("vector", pair, List.of(Field.nullable("item", float32)));
    LanceTable target =
        create("floats", new Schema(List.of(ID, vector, Field.nullable("single", float32))));
    List<BadRow> bad = new ArrayList<>();
    List<Doubles> rows =
        List.of(
            new Doubles(0, new double[] {0.1, 0.2}, 0.5),
            new Doubles(1, new double[] {0.1, 0.2}, 0.1),
            new Doubles(2, new double[] {0.1}, 0.5),
            new Doubles(3, new double[] {0.1, 1e300}, 0.5));

    target.insert().onBadRow(3, bad::add).execute(Source.records(Doubles.class, rows));

    assertThat(rows(target.scan())).containsExactly("0:[0.1,0.2]:0.5");
    assertThat(bad).extracting(BadRow::column).containsExactly("single", "vector", "vector");
  }

  @Test
  void aRetryIteratesAgain() {
    AtomicInteger passes = new AtomicInteger();
    Iterable<Row> rows = () -> List.of(new Row(1L, (long) passes.incrementAndGet())).iterator();

    MergeResult result = addAfterAConflict(Source.records(Row.class, rows));

    assertRows("1:102", "2:20");
    assertThat(result.bytesSpilled()).isZero();
  }

  @Test
  void anIterableThatWorksOnceDoesNotPassForAnEmptyOne() {
    Iterator<Row> once = List.of(new Row(1L, 1L)).iterator();
    Iterator<Row> shared = List.of(new Row(1L, 1L)).iterator();
    Iterable<Row> drained =
        () ->
            LongStream.range(0, 1)
                .filter(i -> shared.hasNext())
                .mapToObj(i -> shared.next())
                .iterator();

    for (Iterable<Row> rows : List.of(() -> once, drained)) {
      assertThatThrownBy(() -> addAfterAConflict(Source.records(Row.class, rows)))
          .isInstanceOf(SourceException.class)
          .hasMessageContaining("works only once");
      assertRows("1:100", "2:20");
    }
  }

  @Test
  void whatAGetterThrowsIsTheCause() {
    record Broken(long id, long v) {
      @Override
      public long v() {
        throw new ArithmeticException("no value");
      }
    }
    Source source = Source.records(Broken.class, List.of(new Broken(1, 1)));

    assertFails(SourceException.class, () -> upsert().execute(source))
        .hasCauseInstanceOf(ArithmeticException.class);
  }

  @Test
  void classesThatMakeNoRowsAreNamed() {
    record Node(long id, Node left, Node right) {}
    record Vague(long id, Object value) {}
    record Flat(@Dimension(3) String text) {}
    Map<Class<?>, String> causes =
        Map.of(
            String.class, "not a record",
            Node.class, "'left' is nested",
            Vague.class, "'value'",
            Flat.class, "@Dimension on 'text'");

    causes.forEach(
        (type, cause) ->
            assertFails(InvalidInputException.class, () -> LanceTable.create(uri("no"), type))
                .hasMessageContaining(cause));
    assertFails(
            InvalidInputException.class,
            () -> upsert().execute(Source.records(Node.class, List.of())))
        .hasMessageContaining("'left' is nested");
  }

  @Test
  void aScanNeverChangesAValueToFitItsClass() {
    record Narrow(byte v) {}
    record Primitive(long v) {}
    record Wider(long id, String note) {}
    upsert().execute(Source.records(Row.class, List.of(new Row(1L, 300L), new Row(2L, null))));

    assertFails(
            InvalidInputException.class, () -> table.scan().filter("id = 1").toList(Narrow.class))
        .hasMessageContaining("300");
    assertThatThrownBy(() -> table.scan().toList(Primitive.class))
        .isInstanceOfSatisfying(
            InvalidInputException.class, e -> assertThat(e.column()).hasValue("v"));
    assertFails(InvalidInputException.class, () -> table.scan().toList(Wider.class))
        .hasMessageContaining("'note'");
    assertThat(table.scan().columns("id").filter("id = 2").toList(Wider.class))
        .containsExactly(new Wider(2, null));
  }

  @Test
  void aLimitCountsAfterTheFilter() {
    assertThat(table.scan().filter("v > 10").limit(1).toMaps())
        .containsExactly(Map.of("id", 2L, "v", 20L));
    assertThat(table.scan().limit(1).toList(Row.class)).containsExactly(new Row(1L, 10L));
    assertThat(table.scan().limit(0).toMaps()).isEmpty();
    assertThat(table.scan().filter("v > 10").limit(0).toMaps()).isEmpty();
    assertThat(table.scan().limit(Long.MAX_VALUE).toMaps()).hasSize(2);
    assertFails(InvalidInputException.class, () -> table.scan().limit(-1).toMaps());
  }

  @Test
  void racersAllOpenTheTableThatOneOfThemCreates() throws Exception {
    int racers = 8;
    CyclicBarrier start = new CyclicBarrier(racers);
    List<Callable<Object>> jobs = new ArrayList<>();
    for (long id = 0; id < racers; id++) {
      Source row = Source.records(Row.class, List.of(new Row(id, id)));
      jobs.add(
          () -> {
            start.await();
            try (LanceTable raced = LanceTable.openOrCreate(uri("raced"), Row.class)) {
              return raced.insert().execute(row);
            }
          });
    }
    var pool = Executors.newFixedThreadPool(racers);
    closeLater((AutoCloseable) pool::shutdownNow);

    for (Future<Object> job : pool.invokeAll(jobs)) {
      job.get();
    }

    assertThat(closeLater(LanceTable.openOrCreate(uri("raced"), SCHEMA)).countRows())
        .isEqualTo(racers);
  }

  @Test
  void stableRowIdsSurviveAnUpdate() {
    TableOptions stable = TableOptions.builder().stableRowIds(true).build();
    LanceTable target = closeLater(LanceTable.create(uri("stable"), Row.class, stable));
    target.insert().execute(batches(1, 10, 2, 20));

    upsert(target).writeMode(WriteMode.REWRITE_ROWS).execute(batches(2, 21));

    assertThat(rows(target.scan().filter("_rowid = 1"))).containsExactly("2:21");
  }

  private MergeResult addAfterAConflict(Source source) {
    return table
        .mergeInsert("id")
        .whenMatchedUpdate(Map.of("v", "target.v + source.v"))
        .progress(beforeCommit(1, () -> upsert(otherWriter()).execute(batches(1, 100))))
        .execute(source);
  }
}
