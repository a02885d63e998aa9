package io.lancemerge;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Makes an array or a list a vector, of a fixed length, when its column is created. It goes on a
 * record's component, or on a bean's field or getter.
 *
 * <pre>{@code
 * record Chunk(long id, @Dimension(384) float[] embedding) {}
 * }</pre>
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.FIELD, ElementType.METHOD})
public @interface Dimension {
  /** The number of values in each vector. */
  int value();
}
