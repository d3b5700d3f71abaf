tools_sources += files(
  'fetch.c',
  'input.c',
  'link.c',
  'transport.c',
)
