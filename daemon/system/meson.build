daemon_sources += files(
  'board.c',
  'cgroups.c',
  'command.c',
  'hotplug.c',
  'procfs.c',
  'topology.c',
  'tracefs.c',
  'tuning.c',
  'workers.c',
)
