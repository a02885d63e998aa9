package io.lancemerge.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lancemerge.StorageException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/**
 * One request to a catalog, with a bound on its time and on the size of its answer. It is sent
 * again after a failure that may pass, so it must be safe to repeat.
 */
final class CatalogRequest {
  /** It follows no redirect, which would take the headers to another host. */
  private static final HttpClient CLIENT =
      HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

  private static final Set<Integer> PASSING = Set.of(429, 500, 502, 503, 504);
  private static final long[] PAUSE_MILLIS = {100, 400, 1500};
  private static final int MOST_BYTES = 16 << 20;

  private final CatalogSettings settings;
  private final String purpose;
  private final HttpRequest request;

  /**
   * A POST of a JSON body, or without one a GET.
   *
   * @param purpose what is asked, such as "describe the table [a]"
   * @param target the path and the query, already escaped
   */
  CatalogRequest(CatalogSettings settings, String purpose, String target, @Nullable String body) {
    this.settings = settings;
    this.purpose = purpose;
    HttpRequest.Builder builder =
        HttpRequest.newBuilder(URI.create(settings.uri + target))
            .timeout(Duration.ofMillis(settings.timeoutMillis))
            .header("Accept", "application/json");
    if (body != null) {
      builder.header("Content-Type", "application/json");
      builder.POST(HttpRequest.BodyPublishers.ofString(body, UTF_8));
    }
    settings.headers().forEach(builder::setHeader);
    request = builder.build();
  }

  /** Returns the last answer, whatever its status, or fails if there is none. */
  CatalogAnswer send() {
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(settings.timeoutMillis);
    String asked = "The catalog at " + settings.uri + ", asked to " + purpose + ",";
    try {
      for (int attempt = 0; ; attempt++) {
        try {
          CatalogAnswer answer = sendOnce(asked, deadline);
          if (!PASSING.contains(answer.status()) || !pause(attempt, deadline)) {
            return answer;
          }
        } catch (IOException e) {
          if (!pause(attempt, deadline)) {
            throw new StorageException(asked + " cannot be reached: " + e, e);
          }
        }
      }
    } catch (TimeoutException e) {
      throw new StorageException(
          asked + " has not answered in " + settings.timeoutMillis + " ms", e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw Failures.interrupted(e);
    }
  }

  /** Waits for the next attempt, and returns false if there is to be none. */
  private static boolean pause(int attempt, long deadline) throws InterruptedException {
    long left = TimeUnit.NANOSECONDS.toMillis(deadline - System.nanoTime());
    if (attempt == PAUSE_MILLIS.length || 2 * PAUSE_MILLIS[attempt] > left) {
      return false;
    }
    Thread.sleep(PAUSE_MILLIS[attempt]);
    return true;
  }

  private CatalogAnswer sendOnce(String asked, long deadline)
      throws IOException, InterruptedException, TimeoutException {
    ByteArrayOutputStream body = new ByteArrayOutputStream();
    HttpResponse.BodyHandler<Void> collect =
        HttpResponse.BodyHandlers.ofByteArrayConsumer(
            part -> {
              part.ifPresent(body::writeBytes);
              if (body.size() > MOST_BYTES) {
                throw new IllegalStateException("The answer is too long");
              }
            });
    // The request's own timeout ends with the headers of the answer.
    CompletableFuture<HttpResponse<Void>> exchange = CLIENT.sendAsync(request, collect);
    try {
      int status = exchange.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS).statusCode();
      return new CatalogAnswer(settings, asked, status, body.toByteArray());
    } catch (ExecutionException e) {
      if (body.size() > MOST_BYTES) {
        throw new StorageException(asked + " answered with over " + MOST_BYTES + " bytes", null);
      }
      Throwable cause = e.getCause();
      throw cause instanceof IOException ? (IOException) cause : new IOException(cause);
    } finally {
      exchange.cancel(true);
    }
  }
}
