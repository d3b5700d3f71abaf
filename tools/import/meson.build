tools_sources += files(
  'block.c',
  'epoch_reader.c',
  'importer.c',
  'loader.c',
  'merge.c',
  'prev_state.c',
)
