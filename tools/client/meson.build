tools_sources += files(
  'input.c',
  'link.c',
  'transport.c',
)
