daemon_sources += files(
  'fetch.c',
  'identify.c',
  'jit.c',
  'kallsyms.c',
  'kernel.c',
  'names.c',
  'scoped_mappings.c',
)
