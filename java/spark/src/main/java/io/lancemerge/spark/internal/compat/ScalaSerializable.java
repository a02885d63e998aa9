package io.lancemerge.spark.internal.compat;

import scala.reflect.OptManifest;

/**
 * Scala's {@code Serializable}, which is an interface of its own in 2.12 and Java's in 2.13. The
 * parent extends whichever it is, and has no methods.
 */
public interface ScalaSerializable extends OptManifest<Object> {}
