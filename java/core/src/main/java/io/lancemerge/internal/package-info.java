/**
 * The Java end of the protocol in {@code docs/native-protocol.md}. This package is not API: its
 * public classes serve the library's other packages and modules, and change without notice.
 */
@NullMarked
package io.lancemerge.internal;

import org.jspecify.annotations.NullMarked;
