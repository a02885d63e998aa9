package io.lancemerge.fuzz;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Expressions over {@link SampleTable}: mostly well typed, and with extreme arguments. In a
 * template {@code #I} stands for an integer, {@code #F} a number, {@code #T} text, {@code #B} a
 * boolean, {@code #D} a date or timestamp, {@code #L} a list, {@code #A} any of them, and {@code @}
 * for the side of a column.
 */
final class RandomSql {
  private static final List<String> TYPES = List.of("I", "F", "T", "B", "D", "L");
  private static final Pattern HOLE = Pattern.compile("#(\\w)");

  private static final Map<String, List<String>> LEAVES =
      Map.of(
          "I",
          split(
              """
              @id; @n; @id; @n; @place.item; 0; 1; -1; 2; 3; 64; NULL; 100000; 100000000;
              2000000000; -2147483648; 100000000000; 9223372036854775807; -9223372036854775808
              """),
          "F",
          split(
              """
              @f; @price; @f; @price; 0.0; 1.1; -0.5; 1e308; 1e-320; 1e999999999; NULL;
              CAST('NaN' AS DOUBLE); 99999999999999999999999999999999999999.9
              """),
          "T",
          split(
              """
              @s; @s; @s; @doc; ''; 'a'; ','; '%'; '日本😀'; '12'; '(a*)*b'; '\\1\\1'; '%Y%'; '$.a';
              'a{1000}{1000}'; '%2000000000d'; '2025-01-01'; NULL
              """),
          "B",
          split("@flag; @flag; TRUE; FALSE; NULL"),
          "D",
          split(
              """
              @seen; @born; @seen; now(); DATE '0001-01-01'; DATE '9999-12-31'; NULL;
              TIMESTAMP '9999-12-31 23:59:59'; TIMESTAMP '2025-03-09T02:30:00-05:00'
              """),
          "L",
          split("@tags; @tags; [1, 2, 3]; []; [NULL]; NULL"));

  private static final Map<String, List<String>> CALLS =
      Map.of(
          "I",
          split(
              """
              (#I + #I); (#I - #I); (#I * #I); (#I / #I); (#I % #I); (- #I); (#I << #I); (#I & #I);
              abs(#I); factorial(#I); gcd(#I, #I); lcm(#I, #I); length(#T); ascii(#T);
              strpos(#T, #T); levenshtein(#T, #T); regexp_count(#T, #T, #I); find_in_set(#T, #T);
              cardinality(#L); array_length(#L, #I); array_element(#L, #I); #L[#I];
              array_position(#L, #I, #I); CAST(#A AS BIGINT); TRY_CAST(#A AS TINYINT);
              CAST(#I AS INT); coalesce(#I, #I); nullif(#I, #I); greatest(#I, #I); nvl2(#I, #A, #I);
              date_part('year', #D); to_unixtime(#D); CASE WHEN #B THEN #I ELSE #I END;
              CASE #I WHEN #I THEN #I END; named_struct('a', #I)['a']
              """),
          "F",
          split(
              """
              (#F + #F); (#F * #F); (#F / #F); (#F % #F); (#F - #I); round(#F, #I); trunc(#F, #I);
              power(#F, #F); power(#I, #I); log(#F, #F); sqrt(#F); ceil(#F); floor(#F);
              CAST(#A AS DOUBLE); CAST(#F AS DECIMAL(38, 37)); CAST(#A AS DECIMAL(76, 0));
              coalesce(#F, #F); array_distance(#L, #L)
              """),
          "T",
          split(
              """
              lpad(#T, #I); rpad(#T, #I, #T); repeat(#T, #I); (#T || #T); concat(#T, #A);
              concat_ws(#T, #T, #T); replace(#T, #T, #T); regexp_replace(#T, #T, #T, 'g');
              translate(#T, #T, #T); overlay(#T PLACING #T FROM #I FOR #I); substr(#T, #I, #I);
              left(#T, #I); right(#T, #I); split_part(#T, #T, #I); substr_index(#T, #T, #I);
              upper(#T); initcap(#T); reverse(#T); btrim(#T, #T); chr(#I); to_hex(#I); md5(#T);
              encode(#T, 'hex'); to_char(#D, #T); array_to_string(#L, #T); CAST(#A AS VARCHAR);
              arrow_typeof(#A); coalesce(#T, #T); json_extract(#T, #T);
              arrow_cast(#T, 'Dictionary(Int8, Utf8)'); arrow_cast(#A, 'FixedSizeBinary(2000000000)')
              """),
          "B",
          split(
              """
              (#B AND #B); (#B OR #B); (NOT #B); (#I = #I); (#F < #F); (#T >= #T); (#D < #D);
              (#L = #L); (#A IS NULL); (#B IS DISTINCT FROM #B); (#I BETWEEN #I AND #I);
              (#B BETWEEN #B AND #B); (#I IN (#I, #I, #I)); (#B IN (#B, #B)); (#T LIKE #T);
              (#T ILIKE #T); (#T ~ #T); (#T SIMILAR TO #T); starts_with(#T, #T); array_has(#L, #I);
              coalesce(#B, #B); CAST(#A AS BOOLEAN); json_exists(@doc, #T); isnan(#F)
              """),
          "D",
          split(
              """
              (#D + INTERVAL '1 month'); (#D - INTERVAL '2000000000 days'); (#D + #I);
              (#D + (#D - #D)); date_trunc('week', #D); date_bin(INTERVAL '0 days', #D, #D);
              date_bin(INTERVAL '7 months', #D); from_unixtime(#I); to_timestamp(#A);
              to_timestamp(#T, #T); to_timestamp_seconds(#I); make_date(#I, #I, #I); to_date(#A);
              CAST(#A AS TIMESTAMP); CAST(#A AS DATE); (#D AT TIME ZONE 'Asia/Tokyo');
              to_local_time(#D); coalesce(#D, #D)
              """),
          "L",
          split(
              """
              range(#I, #I); range(#I); generate_series(#I, #I, #I); array_repeat(#A, #I);
              generate_series(#D, #D, INTERVAL '1 second'); array_resize(#L, #I, #I); [#I, #I];
              [#L, #L]; array_concat(#L, #L); array_append(#L, #I); array_slice(#L, #I, #I, #I);
              array_remove_n(#L, #I, #I); array_replace_n(#L, #I, #I, #I); array_sort(#L);
              array_distinct(#L); array_union(#L, #L); flatten(#L); string_to_array(#T, #T);
              regexp_match(#T, #T); map_keys(map(#L, #L)); coalesce(#L, #L); CAST(#L AS INT[]);
              arrow_cast(#L, 'FixedSizeList(2000000000, Int64)')
              """));

  private static final List<String> STRAY =
      split("(; ); '; \"; `; ,; .; --; /*; ::; $1; ?; *; \0; SELECT 1; sum(1); OVER (); x -> x; é");

  private final Dice dice;
  private final List<String> sides;

  /** Takes the prefixes that a column's name may have. */
  RandomSql(Dice dice, String... sides) {
    this.dice = dice;
    this.sides = List.of(sides);
  }

  private static List<String> split(String templates) {
    return List.of(templates.strip().split(";\\s+"));
  }

  /** An expression of a type, or of any for {@code A}. */
  String of(String type) {
    String chosen = type.equals("A") ? dice.pick(TYPES) : type;
    return switch (dice.below(10)) {
      case 0 -> nested(chosen, dice.pick(List.of(8, 16, 24, 40, 90, 3000)));
      case 1 -> misspelled(tree(chosen, 2));
      default -> tree(chosen, 1 + dice.below(3));
    };
  }

  private String tree(String wanted, int depth) {
    String type = wanted.equals("A") || dice.oneIn(40) ? dice.pick(TYPES) : wanted;
    if (depth == 0) {
      return fill(dice.pick(LEAVES.get(type)), 0);
    }
    return fill(dice.pick(CALLS.get(type)), depth);
  }

  private String fill(String template, int depth) {
    return HOLE.matcher(template.replace("@", dice.pick(sides)))
        .replaceAll(hole -> Matcher.quoteReplacement(tree(hole.group(1), dice.below(depth))));
  }

  /** One call inside itself, which shows planning or values that multiply at each level. */
  private String nested(String type, int levels) {
    String hole = "#[A" + type + "]";
    List<String> calls =
        CALLS.get(type).stream().filter(Pattern.compile(hole).asPredicate()).toList();
    String[] around = dice.pick(calls).split(hole, 2);
    return fill(around[0], 1).repeat(levels) + tree(type, 0) + fill(around[1], 1).repeat(levels);
  }

  private String misspelled(String sql) {
    List<String> words = new ArrayList<>(List.of(sql.split("(?=[ (),'])")));
    int at = dice.below(words.size());
    switch (dice.below(3)) {
      case 0 -> words.remove(at);
      case 1 -> words.add(at, dice.pick(STRAY));
      default -> words.add(at, dice.pick(words));
    }
    return String.join("", words);
  }
}
