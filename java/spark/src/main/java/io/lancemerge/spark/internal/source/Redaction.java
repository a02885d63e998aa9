package io.lancemerge.spark.internal.source;

import java.util.Collection;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Has Spark hide our secrets, of which its own pattern misses some, such as Azure's account key.
 */
final class Redaction {
  private static final Logger LOG = LoggerFactory.getLogger(Redaction.class);
  private static final String IN_PLANS = "spark.sql.redaction.options.regex";
  private static final String IN_SETTINGS = "spark.redaction.regex";
  private static final String SECRET =
      "(?i)(^|\\.)(storage\\.\\w*(key$|secret|token|password|authorization|sas)|api_key$|header\\.)";
  private static final Pattern SECRET_NAME = Pattern.compile(SECRET);

  private Redaction() {}

  /** Spark prints a write's options in its plan, and a session's settings with each query. */
  static void hideInPlans(Collection<String> options) {
    if (options.stream().noneMatch(SECRET_NAME.asPredicate())) {
      return;
    }
    SparkSession spark = SparkSession.active();
    String hidden = spark.conf().get(IN_PLANS);
    if (!hidden.contains(SECRET)) {
      spark.conf().set(IN_PLANS, "(" + hidden + ")|" + SECRET);
    }
  }

  /** Spark has listed the settings that it started with before any code of ours runs. */
  static void warnOfShownSettings(String catalog, Collection<String> options) {
    SparkConf started = SparkSession.active().sparkContext().getConf();
    Pattern hidden =
        Pattern.compile(started.get(IN_SETTINGS, "(?i)secret|password|token|access[.]?key"));
    for (String option : options) {
      String setting = "spark.sql.catalog." + catalog + "." + option;
      if (SECRET_NAME.matcher(option).find()
          && started.contains(setting)
          && !hidden.matcher(setting).find()) {
        LOG.warn(
            "Spark's UI and event log show the value of {}. Add its name to {}",
            setting,
            IN_SETTINGS);
      }
    }
  }
}
