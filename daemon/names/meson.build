daemon_sources += files(
  'fetch.c',
  'identify.c',
  'jit.c',
  'kallsyms.c',
  'kept.c',
  'kernel.c',
  'names.c',
  'scoped_mappings.c',
)
