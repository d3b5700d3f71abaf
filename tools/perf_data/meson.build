tools_sources += files(
  'attrs.c',
  'features.c',
  'header.c',
  'reader.c',
  'records.c',
  'stream.c',
)
