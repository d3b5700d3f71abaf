inih = dependency('inih')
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
    'ini_file.c',
    'log.c',
    'map.c',
    'median.c',
    'outfile.c',
    'syncer.c',
    'text.c',
    'thread.c',
    'typed.c',
    'units.c',
    'vector.c',
  ),
  libevent_time_sources,
  include_directories: root,
  dependencies: [inih, dependency('threads'), libevent_core.partial_dependency(compile_args: true)],
)
common = declare_dependency(link_with: common_library, include_directories: root)
