tools_sources += files(
  'event.c',
  'filter.c',
  'loader.c',
  'merge.c',
  'model.c',
  'naming.c',
  'seek.c',
  'selection.c',
  'signals.c',
  'source.c',
  'tasks.c',
  'types.c',
)
