tools_sources += files(
  'fetch.c',
  'input.c',
  'link.c',
  'requests.c',
  'transport.c',
)
