/**
 * The messages of {@code docs/native-protocol.md}, as types. Only this package spells the names of
 * the fields that Java sends. It is not API.
 */
@NullMarked
package io.lancemerge.internal.protocol;

import org.jspecify.annotations.NullMarked;
