daemon_sources += files(
  'board.c',
  'build_id.c',
  'cgroups.c',
  'command.c',
  'hotplug.c',
  'mapped.c',
  'procfs.c',
  'service.c',
  'topology.c',
  'tracefs.c',
  'tuning.c',
  'workers.c',
)
