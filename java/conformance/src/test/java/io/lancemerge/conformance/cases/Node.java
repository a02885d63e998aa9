package io.lancemerge.conformance.cases;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** A YAML mapping that notices keys which nobody read, so that a typo cannot disable a check. */
final class Node {
  private final Map<?, ?> entries;
  private final Set<Object> unread;

  private Node(Map<?, ?> entries) {
    this.entries = entries;
    this.unread = new HashSet<>(entries.keySet());
  }

  static Node of(Object mapping) {
    return new Node((Map<?, ?>) mapping);
  }

  boolean has(String key) {
    return entries.containsKey(key);
  }

  Object get(String key) {
    unread.remove(key);
    return entries.get(key);
  }

  String text(String key, String fallback) {
    return has(key) ? (String) get(key) : fallback;
  }

  @SuppressWarnings("unchecked")
  <T> List<T> list(String key) {
    return has(key) ? (List<T>) get(key) : List.of();
  }

  @SuppressWarnings("unchecked")
  <T> Map<String, T> map(String key) {
    return has(key) ? (Map<String, T>) get(key) : Map.of();
  }

  void checkAllRead() {
    if (!unread.isEmpty()) {
      throw new IllegalArgumentException("unknown keys " + unread + " in " + entries);
    }
  }
}
