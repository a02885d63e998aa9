/**
 * Merges and inserts Arrow data into Lance tables. Start at {@link io.lancemerge.LanceTable}.
 *
 * <p>Failures are unchecked and extend {@link io.lancemerge.LanceMergeException}. A null argument
 * is an {@link io.lancemerge.InvalidInputException}.
 */
@NullMarked
package io.lancemerge;

import org.jspecify.annotations.NullMarked;
