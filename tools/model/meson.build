tools_sources += files(
  'event.c',
  'loader.c',
  'merge.c',
  'model.c',
  'selection.c',
  'source.c',
  'tasks.c',
  'types.c',
)
