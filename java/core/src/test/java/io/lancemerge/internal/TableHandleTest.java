package io.lancemerge.internal;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TableHandleTest {
  @ParameterizedTest
  @CsvSource({
    "s3://key:secret@bucket/t, s3://bucket/t",
    "s3://key:se/cr@et@bucket/t, s3://bucket/t",
    "s3://bucket/t?token=secret, s3://bucket/t",
    "s3://bucket/t?2.lance?a&sig=se/cr?et, s3://bucket/t?2.lance",
    "s3://bucket/t?2.lance, s3://bucket/t?2.lance",
    "s3://bucket/t#2?/day=1, s3://bucket/t#2?/day=1",
    "/data/a://b@c?d=e, /data/a://b@c?d=e",
    "s3://bucket/a@b, s3://bucket/a@b",
    "abfss://files@account.dfs.core.windows.net/t?sig=secret, abfss://files@account.dfs.core.windows.net/t",
    "az://account:secret@files/t, az://files/t",
    "/data/a@b?, /data/a@b?"
  })
  void uriIsShownWithoutCredentials(String uri, String shown) {
    assertThat(TableHandle.redact(uri)).isEqualTo(shown);
  }
}
