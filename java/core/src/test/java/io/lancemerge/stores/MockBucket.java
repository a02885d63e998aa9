package io.lancemerge.stores;

import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import java.io.IOException;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * One bucket under any name, with the part of the XML API that GCS and S3 share. A put is
 * conditional only with the header that its service documents. Keys are issued here, and a refusal
 * quotes the request's.
 */
final class MockBucket extends MockServer {
  static final String EXPIRY = "expires_at_millis";

  private static final Pattern RANGE = Pattern.compile("bytes=(\\d+)-(\\d+)");

  private record Stored(byte[] bytes, String tag, Instant time) {}

  /** Each key that was issued. */
  final List<String> issued = new CopyOnWriteArrayList<>();

  /** Runs once, when a manifest has arrived and is not yet stored. */
  final AtomicReference<Runnable> beforeManifest = new AtomicReference<>();

  volatile boolean refusesWrites;

  private final String scheme;
  private final ConcurrentSkipListMap<String, Stored> objects = new ConcurrentSkipListMap<>();
  private final Map<String, Long> expiries = new ConcurrentHashMap<>();

  MockBucket(String scheme) {
    this.scheme = scheme;
  }

  String location(String name) {
    return scheme + "://bucket/" + name;
  }

  /** Options that lead here, without a key. */
  Map<String, String> endpoint() {
    return scheme.equals("gs")
        ? Map.of("google_base_url", uri(), "allow_http", "true")
        : Map.of("aws_endpoint", uri(), "aws_region", "us-east-1", "allow_http", "true");
  }

  /** The endpoint and a new key, which is good until {@link #outlastKeys}. */
  Map<String, String> issue(long lifeMillis) {
    String key = "key-" + UUID.randomUUID();
    long expiry = System.currentTimeMillis() + lifeMillis;
    issued.add(key);
    expiries.put(key, expiry);
    Map<String, String> options = new HashMap<>(endpoint());
    options.put(EXPIRY, Long.toString(expiry));
    options.putAll(
        scheme.equals("gs")
            ? Map.of("google_storage_token", key)
            : Map.of("aws_access_key_id", key, "aws_secret_access_key", "unchecked"));
    return options;
  }

  /** Waits until the keys that were issued so far have expired, and refuses them from then on. */
  void outlastKeys() {
    Map<String, Long> old = Map.copyOf(expiries);
    long last = old.values().stream().max(Long::compare).orElseThrow();
    try {
      Thread.sleep(Math.max(0, last + 1 - System.currentTimeMillis()));
    } catch (InterruptedException e) {
      throw new IllegalStateException(e);
    }
    expiries.keySet().removeAll(old.keySet());
  }

  Set<String> names() {
    return objects.keySet();
  }

  void put(String name, byte[] bytes) {
    objects.put(name, stored(bytes));
  }

  private static Stored stored(byte[] bytes) {
    return new Stored(bytes, '"' + UUID.randomUUID().toString() + '"', Instant.now());
  }

  @Override
  void serve(HttpExchange exchange, byte[] body) throws IOException {
    String authorization = String.valueOf(exchange.getRequestHeaders().getFirst("Authorization"));
    if (expiries.keySet().stream().noneMatch(authorization::contains)
        || (refusesWrites && body.length > 0)) {
      send(exchange, 403, "<Error><Message>Refused " + authorization + "</Message></Error>");
      return;
    }
    String name = exchange.getRequestURI().getPath().replaceFirst("^/[^/]+/?", "");
    switch (exchange.getRequestMethod()) {
      case "PUT" -> store(exchange, name, stored(body));
      case "DELETE" -> send(exchange, objects.remove(name) == null ? 404 : 204, "");
      case "GET", "HEAD" -> {
        if (name.isEmpty()) {
          send(exchange, 200, listing(query(exchange)));
        } else {
          read(exchange, objects.get(name));
        }
      }
      default -> send(exchange, 400, "");
    }
  }

  private void store(HttpExchange exchange, String name, Stored object) throws IOException {
    Runnable hook = name.endsWith(".manifest") ? beforeManifest.getAndSet(null) : null;
    if (hook != null) {
      hook.run();
    }
    Headers headers = exchange.getRequestHeaders();
    boolean mustBeNew =
        scheme.equals("gs")
            ? "0".equals(headers.getFirst("x-goog-if-generation-match"))
            : "*".equals(headers.getFirst("If-None-Match"));
    if (!mustBeNew) {
      objects.put(name, object);
    } else if (objects.putIfAbsent(name, object) != null) {
      send(exchange, 412, "<Error><Code>PreconditionFailed</Code></Error>");
      return;
    }
    exchange.getResponseHeaders().set("ETag", object.tag());
    send(exchange, 200, "");
  }

  private static void read(HttpExchange exchange, Stored object) throws IOException {
    if (object == null) {
      send(exchange, 404, "");
      return;
    }
    int size = object.bytes().length;
    Headers headers = exchange.getResponseHeaders();
    headers.set("ETag", object.tag());
    headers.set(
        "Last-Modified",
        DateTimeFormatter.RFC_1123_DATE_TIME.format(object.time().atOffset(ZoneOffset.UTC)));
    Matcher range = RANGE.matcher(String.valueOf(exchange.getRequestHeaders().getFirst("Range")));
    if (range.matches()) {
      int start = Integer.parseInt(range.group(1));
      int end = Math.min(size, Integer.parseInt(range.group(2)) + 1);
      headers.set("Content-Range", "bytes " + start + "-" + (end - 1) + "/" + size);
      send(exchange, 206, Arrays.copyOfRange(object.bytes(), start, end));
    } else {
      headers.set("Content-Length", Integer.toString(size));
      send(exchange, 200, object.bytes());
    }
  }

  private String listing(Map<String, String> query) {
    String prefix = query.getOrDefault("prefix", "");
    StringBuilder xml = new StringBuilder("<ListBucketResult>");
    Set<String> folders = new TreeSet<>();
    for (var entry : objects.tailMap(query.getOrDefault("start-after", ""), false).entrySet()) {
      String name = entry.getKey();
      Stored object = entry.getValue();
      if (!name.startsWith(prefix)) {
        continue;
      }
      int slash = query.containsKey("delimiter") ? name.indexOf('/', prefix.length()) : -1;
      if (slash >= 0) {
        folders.add(name.substring(0, slash + 1));
      } else {
        xml.append("<Contents><Key>" + name + "</Key><Size>" + object.bytes().length + "</Size>")
            .append("<LastModified>" + object.time() + "</LastModified>")
            .append("<ETag>" + object.tag() + "</ETag></Contents>");
      }
    }
    folders.forEach(
        own -> xml.append("<CommonPrefixes><Prefix>" + own + "</Prefix></CommonPrefixes>"));
    return xml + "</ListBucketResult>";
  }
}
