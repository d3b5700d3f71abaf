rarely_run_sources += files(
  'arm.c',
  'candidates.c',
  'code.c',
  'program.c',
  'program_functions.c',
  'sites.c',
  'static_probes.c',
  'targets.c',
  'x86.c',
)
daemon_sources += files('operands.c')
