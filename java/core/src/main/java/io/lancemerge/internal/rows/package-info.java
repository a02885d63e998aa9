/**
 * Turns records, beans, maps and JDBC results into Arrow batches, and batches into objects. Not
 * part of the API.
 */
@NullMarked
package io.lancemerge.internal.rows;

import org.jspecify.annotations.NullMarked;
