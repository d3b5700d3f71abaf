executable(
  'gaviald-faulty',
  daemon_main,
  'faults.c',
  dependencies: daemon,
  link_args: ['-Wl,--wrap=gv_perf_open'],
)
