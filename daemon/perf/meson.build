rarely_run_sources += files(
  'abilities.c',
  'catalog.c',
  'check.c',
  'confine.c',
  'grant.c',
  'listing.c',
  'plan.c',
  'planner.c',
  'pmu.c',
  'probe_events.c',
  'process_events.c',
  'scope.c',
  'state_trial.c',
  'switches_by_bpf.c',
  'trigger_events.c',
  'wishes.c',
)
daemon_sources += files(
  'group.c',
  'ring.c',
  'syscall.c',
)
