daemon_sources += files(
  'build_id.c',
  'fetch.c',
  'identify.c',
  'jit.c',
  'kallsyms.c',
  'kept.c',
  'kernel.c',
  'mapped.c',
  'names.c',
)
