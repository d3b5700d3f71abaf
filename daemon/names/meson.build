daemon_sources += files(
  'details.c',
  'fetch.c',
  'identify.c',
  'jit.c',
  'kallsyms.c',
  'kernel.c',
  'names.c',
  'scoped_mappings.c',
)
