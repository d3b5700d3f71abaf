common_library = static_library(
  'gvcommon',
  files(
    'address.c',
    'arena.c',
    'args.c',
    'buffer.c',
    'cpuset.c',
    'cursor.c',
    'error.c',
    'file.c',
    'log.c',
    'map.c',
    'text.c',
    'units.c',
    'vector.c',
  ),
  include_directories: root,
)
common = declare_dependency(link_with: common_library, include_directories: root)
