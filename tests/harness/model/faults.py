"""What pylance refuses or gets wrong, even on tables that no other writer has touched.

A step of pylance's that meets one of these is undone. Any other failure of pylance fails the seed,
since an earlier commit of ours may be the cause. None of them excuses a step of ours.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from harness.model.columns import Kind
from harness.model.world import World


@dataclass(frozen=True)
class Fault:
    reason: str
    step: str
    """A pattern for the start of the step's name and text."""
    failure: str
    needs: Callable[[World], bool] = lambda _: True


def _has(kind: Kind) -> Callable[[World], bool]:
    return lambda world: any(column.has(kind) for column in world.model.columns)


def _has_deferred_remaps(world: World) -> bool:
    return world.has_deferred_remaps


def _has_nested_index(world: World) -> bool:
    return any(len(path) > 1 for path in world.indexed)


_FAULTS = (
    Fault("refuses a forced binary copy", "compact", "binary copy is not supported"),
    Fault("cannot store a NULL struct in 2.0 files", "", "does not encode struct validity"),
    Fault(
        "cannot store NULL in a packed struct",
        "",
        "not yet supported for block type Nullable|Variable packed struct encoding is not enabled"
        "|DataBlock does not have `MaxLength`|Encoding task failed.*on a `None` value",
        _has(Kind.PACKED),
    ),
    Fault(
        "cannot read one child of a packed struct with text",
        "",
        "corrupt file variable width data block|Expected 2 buffers in array of type Utf8",
        _has(Kind.PACKED),
    ),
    Fault(
        "overflows the indices when it joins dictionaries",
        "",
        "dictionary indices use 32 bits|Dictionary key bigger than the key type",
        lambda world: any(column.is_crowded for column in world.model.columns),
    ),
    Fault("cannot write a slice of a struct with a boolean", "", "null_bit_buffer size too small"),
    Fault("cannot read pages with and without NULL structs", "compact", "Incorrect number of null"),
    Fault("trips over the deleted NULL of a NOT NULL column", "", "Found unmasked nulls"),
    Fault("confuses a struct with its child in a new index", r"create_index \w+ on `[^`]*`\.", ""),
    Fault(
        "loses a child's index",
        "optimize_indices",
        "No column with name|Column has type|FM-Index does not support|on a non-nested field",
        _has_nested_index,
    ),
    Fault("misses an empty vector partition", "optimize_indices", r"Not found: .*ivf_\d+\.lance"),
    Fault("finds no vectors to train on", "optimize_indices", "KMeans cannot train"),
    Fault("loses an oddly named vector column", "optimize_indices", "not found in batch"),
    Fault(
        "keeps the old values of updated rows when it adds an index segment",
        "optimize_indices .*num_indices_to_merge",
        "missing 0 .*unexpected [1-9]",
    ),
    Fault(
        "leaves a dictionary's NULLs out of a zone map of 2.0 files",
        "create_index|optimize_indices",
        "^ZONEMAP on .* IS NULL: missing",
        lambda world: world.file_version == "2.0" and _has(Kind.DICTIONARY)(world),
    ),
    Fault(
        "keeps the old NULLs of a rewritten column in its zones",
        "optimize_indices",
        "^(ZONEMAP|BLOOMFILTER) on .* IS NULL: missing 0 ",
    ),
    Fault("looks keys up in an FM index", "merge", "Fm only supports TextQuery"),
    Fault("loses an FM index in a deferred remap", "compact", "^FM on", _has_deferred_remaps),
    Fault("breaks HNSW in a deferred remap", "compact", "HNSW graph has", _has_deferred_remaps),
    Fault(
        "loses indexed rows in a remap that follows a deferred one",
        "compact",
        r"^\w+ on .*: (missing|\d+ of)",
        _has_deferred_remaps,
    ),
)


def known_fault(step: str, failure: str, world: World) -> str | None:
    """`world` has the model from before the step."""
    for fault in _FAULTS:
        if re.match(fault.step, step) and re.search(fault.failure, failure) and fault.needs(world):
            return fault.reason
    return None
