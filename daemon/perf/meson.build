daemon_sources += files(
  'check.c',
  'group.c',
  'plan.c',
  'probe.c',
  'ring.c',
  'syscall.c',
)
