tools_sources += files(
  'binaries.c',
  'cache.c',
  'forget.c',
  'gap_queue.c',
  'index.c',
  'index_file.c',
  'query.c',
  'recording.c',
  'slices.c',
  'source.c',
  'spans.c',
  'states.c',
)
