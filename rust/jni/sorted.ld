/* Puts the copies of each generic function side by side, where the jar's compression finds them. */
OVERWRITE_SECTIONS {
  .text : { *(.text) *(SORT_BY_NAME(.text.*)) }
  .gcc_except_table : { *(.gcc_except_table) *(SORT_BY_NAME(.gcc_except_table.*)) }
}
