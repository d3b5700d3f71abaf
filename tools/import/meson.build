tools_sources += files(
  'block.c',
  'epoch_reader.c',
  'foreign.c',
  'importer.c',
  'loader.c',
  'merge.c',
  'prev_state.c',
)
